PYTHON ?= python3
PYTEST_OPTIONS ?= -n auto
BIN := .venv/bin

.PHONY: demo test test-lowest wheels lint benchmark benchmark-jobs

demo: .venv/demo-installed
	$(BIN)/stillflow run examples/digits.py

test: .venv/dev-installed
	$(BIN)/pytest $(PYTEST_OPTIONS)

test-lowest:
	$(PYTHON) -m venv --clear build/lowest
	$(PYTHON) tools/lowest_versions.py > build/lowest/constraints.txt
	build/lowest/bin/python -m pip install --quiet --constraint build/lowest/constraints.txt \
		--editable ".[xla]" hypothesis pandas pytest pytest-xdist scikit-learn
	build/lowest/bin/python -m pytest $(PYTEST_OPTIONS)

wheels: .venv/dev-installed
	$(BIN)/python tools/check_wheels.py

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
