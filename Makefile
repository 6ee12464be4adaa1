PYTHON ?= python3
RUN ?= runs/9x9
MINUTES ?= 10
BIN := .venv/bin

.PHONY: run test lint install

run: .venv/installed
	$(BIN)/minigo loop --base_dir="$(RUN)" --minutes=$(MINUTES)

test: .venv/installed
	$(BIN)/python -m pytest --numprocesses=2 --dist=loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("minigo needs Python 3.11 or newer; name one, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv; TensorFlow makes this take a minute or two."
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[test]'
	@touch $@
