PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

# The tests' install leaves Python to compile only the modules that it uses, which saves minutes.
unexport PYTHONDONTWRITEBYTECODE
# Only the checks of the dashboard need Node. Without it, the browser's tests are skipped.
NODE_TOOLS := node_modules/.package-lock.json

export ORT_DISABLE_TELEMETRY ?= 1

.PHONY: demo serve install test quick-test test-lowest lint bench reproduce

demo: install
	$(BIN)/fagtb demo

serve: install
	$(BIN)/fagtb serve

install: $(VENV)/.installed

# The tests fill every core, so idle threads that spin would only slow them.
PYTEST := OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive \
  $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

test: $(VENV)/.installed-dev $(if $(shell command -v npm),$(NODE_TOOLS))
	$(PYTEST) $(PYTEST_ARGS)

quick-test: $(VENV)/.installed-dev
	$(PYTEST) -m "not slow" $(PYTEST_ARGS)

test-lowest: $(VENV)/lowest
	PYTHONPATH=$(abspath $<) $(PYTEST) -m "not slow" $(PYTEST_ARGS)

lint: $(VENV)/.installed-dev $(NODE_TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

bench: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

reproduce: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks.paper $(REPRODUCE_ARGS)

# pip is the last thing that venv makes, so a folder that it left half made is made again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "the pinned packages need Python 3.11 to 3.14; name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV) || { echo 'On Debian or Ubuntu: apt install python3-venv'; false; }

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --no-compile --editable '.[dev]'
	@touch $@ $(VENV)/.installed

$(NODE_TOOLS): package.json package-lock.json
	@command -v npm >/dev/null || { echo 'Checking the dashboard needs Node.js 20 or later, with npm'; false; }
	npm ci --silent --ignore-scripts

# The lowest versions, which hide the pinned ones when this folder leads the path.
$(VENV)/lowest: $(VENV)/.installed-dev
	rm -rf $@ $@.new
	$(BIN)/uv pip compile --quiet --python $(VENV) --resolution lowest-direct --only-binary :all: \
	  --no-deps --extra plot --extra s3 --no-emit-package torch pyproject.toml | \
	  $(BIN)/uv pip install --quiet --python $(VENV) --target $@.new --requirements -
	mv $@.new $@
