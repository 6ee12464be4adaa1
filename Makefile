PYTHON ?= python3
RUN ?= runs/9x9
MINUTES ?= 10
OLD_PYTHON ?= python3.8
BIN := .venv/bin

.PHONY: run test test-integration lint install docs kernels environments

run: .venv/installed
	$(BIN)/minigo loop --base_dir="$(RUN)" --minutes=$(MINUTES)

test: .venv/installed
	$(BIN)/python -m pytest --numprocesses=2 --dist=loadfile -m "not integration"

test-integration: .venv/installed environments
	$(BIN)/python -m pytest --numprocesses=2 -m integration

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python -m rl_loop.commands.flag_manual > docs/flags.md

install: .venv/installed

# Any command would compile them on its first use.
kernels: .venv/installed
	$(BIN)/python -c 'from minigo import warmup; warmup.compile_kernels(print, parts=warmup.PARTS)'

environments: .venvs/tf26/installed .venvs/jax/installed .venvs/node/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("minigo needs Python 3.11 or newer; name one, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv; TensorFlow makes this take a minute or two."
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[test,bigtable,onnx,ray]'
	@touch $@

# The stock TensorFlow on which Graphcore's SDK is built. Installing minigo must leave it alone.
.venvs/tf26/installed: pyproject.toml
	@$(OLD_PYTHON) -c '' || { echo "Name a Python 3.8, as in: make test-integration OLD_PYTHON=PATH"; exit 1; }
	$(OLD_PYTHON) -m venv .venvs/tf26
	.venvs/tf26/bin/python -m pip install --quiet tensorflow-cpu==2.6.3 keras==2.6.0 'protobuf<3.20'
	.venvs/tf26/bin/python -m pip install --quiet --editable .
	@touch $@

.venvs/jax/installed: pyproject.toml constraints.txt requirements-jax.txt
	$(PYTHON) -m venv .venvs/jax
	.venvs/jax/bin/python -m pip install --quiet --constraint constraints.txt -r requirements-jax.txt
	.venvs/jax/bin/python -m pip install --quiet --no-deps --editable .
	@touch $@

# Sabaki's GTP client and SGF reader. Without npm their tests are skipped.
.venvs/node/installed: Makefile
	! command -v npm >/dev/null || { npm install --silent --no-audit --no-fund --no-package-lock \
	    --no-update-notifier --prefix .venvs/node @sabaki/gtp@3.0.0 @sabaki/sgf@3.4.7 && touch $@; }
