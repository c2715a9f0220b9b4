PYTHON ?= python3
BIN := .venv/bin
LOWEST := build/lowest

.PHONY: demo test test-lowest lint reference lock

demo: .venv/ready
	$(BIN)/citycast demo

test: .venv/ready
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

# The tests at the lower bounds of pyproject.toml, in an environment of their own. The tools of the dev extra have no
# bounds, and are the newest that fit. On Linux, UV_TORCH_BACKEND=cpu saves 3 GB of CUDA libraries.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --extra text --extra cluster \
		--output-file $(LOWEST)/versions.txt pyproject.toml
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --constraint $(LOWEST)/versions.txt --editable ".[dev]"
	$(LOWEST)/bin/pytest -q

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/ready
	$(BIN)/python docs/generate.py

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	touch $@

# Pins the newest releases that the lower bounds allow, around one PyTorch.
lock:
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install --quiet torch==2.13.0 --editable ".[dev]"
	build/lock/bin/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
