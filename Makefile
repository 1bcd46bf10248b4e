# Each target sets up what it needs in .venv; only Python 3.14 or newer and make are required.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test slow-test lint

demo: .venv/.run
	$(BIN)/pybayseq demo

test: .venv/.test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

slow-test: .venv/.test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal -m slow

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.test: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@

.venv/.lint: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[test,lint]"
	touch $@ .venv/.test
