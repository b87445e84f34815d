PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# uv is ten times faster, but only pip knows of a mirror in pip.conf.
install = $(BIN)/uv pip install --quiet -p .venv -c constraints.txt -e $(1) || \
	$(PIP) -c constraints.txt -e $(1)

.PHONY: run install test test-all lint lock

run: install
	@$(BIN)/kubifuri chat

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest -m "not slow" -n 2 --dist worksteal

test-all: test
	$(BIN)/pytest -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/cfn-lint template.yaml

# Pins everything in constraints.txt, and from that, what the image needs.
lock: $(BIN)/uv
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev pyproject.toml -o constraints.txt
	sed -n '/# The function/,/# The workbench/s/^ *"\(.*\)",$$/\1/p' pyproject.toml | \
		$(BIN)/uv pip compile -q --python-version 3.13 --python-platform linux --no-header --no-annotate \
		-c constraints.txt - > requirements.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Kubifuri needs Python 3.11 or newer: make run PYTHON=python3.13" >&2; exit 1; }
	@$(PYTHON) -m venv .venv
	@$(PIP) uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing into .venv." >&2
	@$(call install,.)
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing into .venv, with the test tools." >&2
	@$(call install,".[dev]")
	@touch $@ .venv/installed
