PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt --editable

# Modules are compiled when first imported, not when installed. Unless that is kept, each start of TensorFlow is slow.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: quickstart install test lint results

quickstart: install
	$(BIN)/python -m pipeline.run --flagfile=configs/quickstart.flags

install: .venv/installed

# Each test process has one core, where more threads would only wait for each other.
test: lint
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 JAX_DISABLE_MOST_OPTIMIZATIONS=1 $(BIN)/pytest --numprocesses=2 --dist=worksteal

# mypy finds a package by its folder's name, hence the link.
lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	mkdir -p .venv/source && ln -sfn ../.. .venv/source/growhead
	cd .venv/source && ../bin/mypy --config-file growhead/setup.cfg -p growhead

results: install
	$(BIN)/python benchmarks/results.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-for-tests: setup.cfg constraints.txt | $(BIN)/pip
	$(INSTALL) '.[test]'
	touch $@ .venv/installed
