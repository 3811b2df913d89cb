"""The step of action.yml that compares a pull request with its base, and keeps the verdicts in one comment.

It exits as `opwatch compare` does. GitHub's and Gitea's runners give it the same variables.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any
from urllib.parse import quote

from opwatch import documents, settings
from opwatch.builds.source.git import Remote, remote
from opwatch.builds.source.repository import Repository
from opwatch.errors import InputError, OpwatchError
from opwatch.identity import short_hash
from opwatch.report import markdown
from opwatch.tracker.api import Api

TOKEN = "OPWATCH_TRACKER_TOKEN"
MAX_COMMENT = 60_000  # GitHub takes 65,536
_HEADLINES = {0: "nothing regressed", 1: "something regressed or broke", 3: "the answer is incomplete"}


def main() -> int:
    pull = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()).get("pull_request")
    if not pull:
        raise InputError("This action judges a pull request, and this run has none. Use it with `on: pull_request`.")
    try:
        arguments = shlex.split(os.environ["OPWATCH_ARGUMENTS"])
    except ValueError as error:
        raise InputError(f"The action's arguments cannot be split into words ({error}). Correct them.") from None
    status, report = _compare(pull, arguments)
    headline = _HEADLINES.get(status, "there is no verdict")
    text = f"### opwatch: {headline} in {markdown.code(pull['head']['sha'][:12])}\n\n{report}"
    print(text)
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a") as summary:
        summary.write(text + "\n")
    head_repository = pull["head"].get("repo") or {}
    if head_repository.get("full_name") == pull["base"]["repo"]["full_name"]:  # a fork's token cannot comment
        # Two jobs that measure other things each keep a comment of their own.
        job = short_hash(os.environ.get("GITHUB_JOB"), os.environ.get("OPWATCH_SUBDIRECTORY"), arguments)
        _comment(pull, f"<!-- opwatch {job} -->", text)
    return status


def _compare(pull: dict[str, Any], arguments: list[str]) -> tuple[int, str]:
    """The exit status, and the verdicts or else the error, in Markdown."""
    address = pull["base"]["repo"]["clone_url"]
    folder = os.environ.get("OPWATCH_SUBDIRECTORY")
    fragment = f"#subdirectory={quote(folder)}" if folder else ""
    try:
        builds = [f"git+{address}@{commit}{fragment}" for commit in (pull["base"]["sha"], _merged(pull))]
    except OpwatchError as error:
        return max(error.exit_status, InputError.exit_status), markdown.block(str(error))
    command = [sys.executable, "-P", "-m", "opwatch", "compare", *builds, "--no-store", "--format", "md", *arguments]
    reading = Remote(url=address, token_env=TOKEN).variables()["GIT_CONFIG_PARAMETERS"]
    done = subprocess.run(command, env={**os.environ, "GIT_CONFIG_PARAMETERS": reading}, capture_output=True, text=True)
    sys.stderr.write(done.stderr)
    if done.stdout:
        return done.returncode, done.stdout
    last_line = done.stderr.strip().rpartition("\n")[2]
    return max(done.returncode, InputError.exit_status), markdown.block(last_line)


def _merged(pull: dict[str, Any]) -> str:
    """The event's head as merged into its base. The check is that commit's, though the branch may have moved on."""
    repository = Repository(remote(pull["base"]["repo"]["clone_url"], Path.cwd(), TOKEN))
    repository.resolve(f"pull/{pull['number']}")  # this fetches a fork's commits
    return repository.merged(repository.resolve(pull["base"]["sha"]), repository.resolve(pull["head"]["sha"]))


def _comment(pull: dict[str, Any], marker: str, text: str) -> None:
    server = os.environ["GITHUB_API_URL"]
    tracker = {
        **settings.load(settings.DEFAULTS).tracker.model_dump(),
        "kind": "gitea" if server.rstrip("/").endswith("/api/v1") else "github",
        "url": server,
        "repository": pull["base"]["repo"]["full_name"],
    }
    api = Api(documents.validate(settings.TrackerSettings, tracker, "The runner's variables"))
    if len(text) > MAX_COMMENT:
        text = text[:MAX_COMMENT].rpartition("\n")[0] + "\n\nThe job's summary has the rest."
    body, comments = {"body": f"{marker}\n{text}"}, f"{api.repository}/issues/{pull['number']}/comments"
    if (number := _own_comment(api, comments, marker)) is None:
        api.request("POST", comments, json=body)
    else:
        api.request("PATCH", f"{api.repository}/issues/comments/{number}", json=body)


def _own_comment(api: Api, comments: str, marker: str) -> int | None:
    """Anyone can write the marker, so the comment must be a runner's too, or else be by the token's owner."""
    owner = api.send("GET", api.repository.rpartition("/repos/")[0] + "/user")  # a runner's token may be refused
    logins = ["github-actions[bot]", "gitea-actions"]
    if owner.is_success:
        logins.append(owner.data["login"])
    for page in api.pages(comments):
        if not page.is_success:
            raise api.error(page)
        for comment in page.data:
            if (comment.get("body") or "").startswith(marker) and (comment.get("user") or {}).get("login") in logins:
                return int(comment["id"])
    return None


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OpwatchError as failure:
        print(failure, file=sys.stderr)
        sys.exit(failure.exit_status)
