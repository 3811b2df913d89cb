PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: nightly test lint acceptance benchmarks docs requirements

nightly: $(READY)  ## Rediscover a regression that MXNet 1.6.0 shipped
	$(BIN)/opwatch nightly --branch v1.6.x --flavor mkl

test: lint
	$(BIN)/pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

acceptance: $(READY)  ## The long checks; needs git and Chromium
	$(BIN)/pytest -m acceptance

benchmarks: $(READY)  ## The figures in docs/method.md; needs an idle host
	$(BIN)/python -m benchmarks.calibrate
	$(BIN)/python -m benchmarks.plain_loop --allocators
	$(BIN)/python -m benchmarks.against_opperf

docs: $(READY)  ## After a change to schemas/
	$(BIN)/python -m opwatch.store.schema > docs/columns.md

requirements: $(READY)  ## After a change to pyproject.toml's dependencies
	{ sed -n '/^#/p' requirements.txt; $(BIN)/uv pip compile --quiet --no-header --no-annotate --extra dev \
		--python-version 3.11 pyproject.toml; } > requirements.new
	mv requirements.new requirements.txt

$(READY): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "opwatch needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check $$(grep '^uv==' requirements.txt)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.txt -e .
	touch $@
