name: opwatch
description: Judge a pull request's speed, as merged into its base, and keep the verdicts in one comment.
inputs:
  arguments:
    description: More arguments of `opwatch compare`, such as `--workload tests/test_speed.py --with torch==2.7.0`.
    required: true
  subdirectory:
    description: The package's folder, if it is not at the top of the repository.
    default: ""
  token:
    description: It reads the repository and its submodules, and writes the comment.
    default: ${{ github.token }}
  python:
    description: The Python, 3.11 to 3.13, that opwatch is installed with.
    default: python3
runs:
  using: composite
  steps:
    - name: Install opwatch
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        "$PYTHON" -m venv --clear "$RUNNER_TEMP/opwatch"
        "$RUNNER_TEMP/opwatch/bin/pip" install --quiet --disable-pip-version-check --no-compile \
          --constraint "$GITHUB_ACTION_PATH/requirements.txt" "$GITHUB_ACTION_PATH"
    - name: Compare, and comment
      shell: bash
      env:
        OPWATCH_ARGUMENTS: ${{ inputs.arguments }}
        OPWATCH_SUBDIRECTORY: ${{ inputs.subdirectory }}
        OPWATCH_TRACKER_TOKEN: ${{ inputs.token }}
      run: |
        "$RUNNER_TEMP/opwatch/bin/python" -P "$GITHUB_ACTION_PATH/deploy/pull_request.py"
