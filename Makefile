PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint setup controller lock schema

run: setup
	@$(BIN)/sabal run $(ARGS)

# One thread for each worker, since threads that wait for a busy core spin.
test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 4 --maxschedchunk 1 $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/snakefmt --check workflow
	$(BIN)/snakemake --lint

setup: .venv/installed

# For a login node: Snakemake and sabal, without torch.
controller: .controller/installed

# $(call install,FOLDER,LOCK) makes a virtual environment with the lock's packages and this checkout.
define install
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sabal needs Python 3.11 or newer: add PYTHON=/path/to/python3.11")'
	$(PYTHON) -m venv $(1)
	$(1)/bin/pip install --requirement $(2)
	$(1)/bin/pip install --no-deps --editable .
	@touch $(1)/installed
endef

.venv/installed: envs/development.txt pyproject.toml
	$(call install,.venv,$<)

.controller/installed: envs/controller.txt pyproject.toml
	$(call install,.controller,$<)

schema: setup
	$(BIN)/python -c 'import json; from sabal.config.schema import Config; print(json.dumps(Config.model_json_schema(), indent=1))' > config.schema.json

# Needs uv. The CUDA libraries are left to torch, whose builds each name their own.
lock:
	for name in development controller pipeline; do \
	  uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate envs/$$name.in \
	    --constraint envs/development.txt > envs/$$name.new || exit 1; \
	  grep -Ev '^(nvidia-|cuda-|triton)' envs/$$name.new > envs/$$name.txt; rm envs/$$name.new; \
	done
