PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

# The tests' install leaves Python to compile only the modules that it uses, which saves minutes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo serve install test quick-test lint bench reproduce

demo: install
	$(BIN)/fagtb demo

serve: install
	$(BIN)/fagtb serve

install: $(VENV)/.installed

# The tests fill every core, so idle threads that spin would only slow them.
test: $(VENV)/.installed-dev
	OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive \
	  $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal $(PYTEST_ARGS)

quick-test:
	$(MAKE) test PYTEST_ARGS='-m "not slow" $(PYTEST_ARGS)'

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

reproduce: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.paper $(REPRODUCE_ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fagtb needs Python 3.11 or newer; name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --no-compile --editable '.[dev]'
	@touch $@ $(VENV)/.installed
