PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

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

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
