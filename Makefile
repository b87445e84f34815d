PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# uv is ten times faster, but only pip knows of a mirror in pip.conf.
install = $(BIN)/uv pip install --quiet --compile-bytecode -p .venv -c constraints.txt -e $(1) || \
	$(PIP) -c constraints.txt -e $(1)

# The SAM CLI needs another boto3 than the emulator, so it has an environment of its own.
SAM := .venv/sam/bin/sam
SAM_CLI := $(shell sed -n 's/^REQUIREMENT = \(".*"\).*/\1/p' kubifuri/aws/sam.py)
DEPLOYED_ARCH := $(shell sed -En 's/.*Architecture=[\\"]*(arm64|x86_64).*/\1/p' samconfig.toml 2>/dev/null)
ARCH ?= $(or $(DEPLOYED_ARCH),$(if $(filter arm64 aarch64,$(shell uname -m)),arm64,x86_64))
OVERRIDES := --parameter-overrides Architecture=$(ARCH) $(if $(BASE_IMAGE),BaseImage=$(BASE_IMAGE))
TOOLS ?= $(HOME)/.cache/kubifuri-ci
export SAM_CLI_TELEMETRY := 0

.PHONY: run install test tools test-slow test-all bench lint lock build invoke deploy

run: install
	@$(BIN)/kubifuri chat

install: .venv/installed

# Three workers keep two cores busy, since many tests wait for a time-out.
test: .venv/installed-dev
	$(BIN)/pytest -m "not slow" -n 3 --dist worksteal

tools: .venv/installed-dev
	bash .ci/install-tools $(TOOLS)
	$(BIN)/python -m tests.downloads

test-slow: tools $(SAM)
	PATH="$$PATH:$(TOOLS)/ollama/bin:$(TOOLS)/gecko/bin" $(BIN)/pytest -m slow
	bash .ci/isolated $(TOOLS)

test-all: test test-slow

bench: $(if $(ONLY),.venv/installed-dev,tools)
	$(BIN)/pytest benchmarks -q -s --no-header $(if $(ONLY),-k "$(ONLY)")

build: $(SAM)
	$(SAM) build $(OVERRIDES)

invoke: install build
	@$(BIN)/kubifuri invoke --sam $(SAM) $(if $(DATA),--data $(DATA)) $(or $(EVENTS),events/*.json)

deploy: install $(SAM)
	@$(BIN)/kubifuri deploy --sam $(SAM) $(if $(filter-out file,$(origin ARCH)),--set Architecture=$(ARCH)) \
		$(if $(BASE_IMAGE),--set BaseImage=$(BASE_IMAGE)) $(ARGS)

lint: .venv/installed-dev $(SAM)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/cfn-lint template.yaml
	$(SAM) validate --lint --region us-east-1

# Pins everything in constraints.txt, and from that, what the image needs.
lock: $(BIN)/uv
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev pyproject.toml -o constraints.txt
	$(BIN)/uv pip compile -q --python-version 3.13 --python-platform linux --no-header --no-annotate \
		--group function -c constraints.txt > requirements.txt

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

$(SAM): | $(BIN)/uv
	@$(PYTHON) -m venv .venv/sam
	@$(BIN)/uv pip install --quiet --compile-bytecode -p .venv/sam $(SAM_CLI) || .venv/sam/bin/pip install -q $(SAM_CLI)
