PYTHON ?= python3
BIN := .venv/bin
RUNNABLE := .venv/runnable
READY := .venv/ready
# To measure another commit in the same run: make benchmarks BESIDE='--beside COMMIT'
BESIDE ?=
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode
# No verdict in these tests rests on a time, so they can share the cores.
UNTIMED := $(addprefix tests/,analysts builds catalog deploy frameworks store tracker verdicts test_bundle.py \
	cli/test_bad_input.py cli/test_causes.py cli/test_flags.py cli/test_opperf.py cli/test_output.py dags/test_policy.py \
	freeze/test_compiling.py freeze/test_cuda_sources.py freeze/test_sources.py hunt/test_points.py \
	measure/test_answer_check.py measure/test_catalog_runs.py measure/test_compiled.py measure/test_gaps.py \
	pipeline/test_unattended.py)
# Without bytecode, each run of pytest compiles all the source and the tests again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: nightly cluster quick test lint acceptance benchmarks docs requirements

nightly: $(RUNNABLE)  ## Rediscover a regression that MXNet 1.6.0 shipped
	@echo "This first example runs only the quick suite. Without --suite quick, a night runs the whole catalog."
	$(BIN)/opwatch nightly --branch v1.6.x --flavor mkl --suite quick

cluster: $(READY)  ## Celery, two workers, MinIO and Gitea on loopback, until Ctrl-C
	$(BIN)/python -m deploy.cluster

quick: $(READY)  ## The tests that need no framework, Airflow or server
	$(BIN)/pytest -m 'quick and not acceptance' -n 2 --dist worksteal

test: lint quick
	$(BIN)/pytest -m 'not quick and not acceptance' -n 2 --dist loadfile $(UNTIMED)
	$(BIN)/pytest -m 'not quick and not acceptance' $(addprefix --ignore=,$(UNTIMED))

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2

acceptance: $(READY)  ## The long checks; needs root, buildah and debootstrap
	$(BIN)/pytest -m acceptance

benchmarks: $(READY)  ## The figures in the docs; needs an idle host
	$(BIN)/python -m benchmarks.calibrate $(BESIDE)
	$(BIN)/python -m benchmarks.plain_loop --allocators
	$(BIN)/python -m benchmarks.allocator $(BESIDE)
	$(BIN)/python -m benchmarks.installs
	$(BIN)/python -m benchmarks.hidden
	$(BIN)/python -m benchmarks.models
	$(BIN)/python -m benchmarks.causes
	$(BIN)/python -m benchmarks.placement $(BESIDE)
	$(BIN)/python -m benchmarks.score
	$(BIN)/python -m benchmarks.against_opperf $(BESIDE)
	$(BIN)/python -m benchmarks.whole_catalog $(BESIDE)
	$(BIN)/python -m benchmarks.first_night $(BESIDE)
	$(BIN)/python -m benchmarks.whole_night $(BESIDE)
	$(BIN)/python -m benchmarks.over_nights
	$(BIN)/python -m benchmarks.night_size
	$(BIN)/python -m benchmarks.calibrate copy slowed-10 --build torch==2.7.0 --quick
	$(BIN)/python -m benchmarks.against_torch_benchmark
	$(BIN)/python -m benchmarks.torch_releases
	$(BIN)/python -m benchmarks.real_models
	$(BIN)/python -m benchmarks.compiled
	$(BIN)/python -m benchmarks.python_functions
	$(BIN)/python -m benchmarks.hunt
	$(BIN)/python -m benchmarks.gpu
	$(BIN)/python -m benchmarks.three_years $(BESIDE)

docs: $(READY)  ## After a change to schemas/
	$(BIN)/python -m opwatch.store.definitions > docs/columns.md
	$(BIN)/python -m opwatch.store.row_types > rows.new && mv rows.new opwatch/rows.py

requirements: $(READY)  ## After a change to pyproject.toml's dependencies
	{ sed -n '/^#/p' requirements.txt; $(BIN)/uv pip compile --quiet --no-header --no-annotate --all-extras \
		--python-version 3.11 pyproject.toml; } > requirements.new
	mv requirements.new requirements.txt

.env:  ## New secrets for compose.yaml, and what this host's Docker allows
	umask 077; for name in POSTGRES_PASSWORD REDIS_PASSWORD JWT_SECRET API_SECRET ADMIN_PASSWORD \
		AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY; do \
		echo "$$name=$$($(PYTHON) -c 'import secrets; print(secrets.token_hex(32))')"; done > $@
	$(PYTHON) $(dir $(firstword $(MAKEFILE_LIST)))deploy/capability.py >> $@

# Only what opwatch itself needs, so that a first night starts soon.
$(RUNNABLE): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "opwatch needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check $$(grep '^uv==' requirements.txt)
	$(INSTALL) --constraint requirements.txt -e .
	touch $@

$(READY): $(RUNNABLE)
	$(INSTALL) -r requirements.txt
	touch $@
