PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
# Compiling every module ahead would double the time of an install, so Python caches those it uses.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint

run: .venv/.installed
	$(BIN)/foray serve --demo $(ARGS)

test: lint
	scripts/install-test-tools.sh
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# Fresh secrets for docker compose.
.env:
	umask 077 && $(PYTHON) -c 'import secrets; [print(f"FORAY_{n}_PASSWORD={secrets.token_hex(24)}") for n in ("DB", "BROKER")]' > $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Foray into .venv. The first time takes a few minutes."
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev,minatar,s3]'
	@touch $@ .venv/.installed
