PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark benchmark-jobs

demo: .venv/demo-installed
	$(BIN)/stillflow run examples/digits.py

test: .venv/dev-installed
	$(BIN)/pytest -n auto

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/demo-installed
	$(BIN)/python benchmarks/race.py

benchmark-jobs: .venv/demo-installed
	$(BIN)/python benchmarks/race_jobs.py $(addprefix --peer ,$(PEERS))

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
