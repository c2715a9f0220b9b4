PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint lock

demo: .venv/ready
	$(BIN)/citycast demo

test: .venv/ready
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	touch $@

# Pins the newest releases that the lower bounds allow, around one PyTorch.
lock:
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install --quiet torch==2.13.0 --editable ".[dev]"
	build/lock/bin/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
