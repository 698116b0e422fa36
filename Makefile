PYTHON ?= python3
VENV   := .venv
BIN    := $(VENV)/bin

.DEFAULT_GOAL := help
.PHONY: help demo test check format generate bench lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: $(VENV)/.runtime ## Watch pods follow their load on a local control plane (ARGS="--duration 60")
	@$(BIN)/trimtab demo $(ARGS)

test: $(VENV)/.dev ## Run the tests, against real servers (ARGS="tests/unit -k solver")
	$(BIN)/pytest $(ARGS)

check: $(VENV)/.dev ## Lint, check types and layers, and verify that generated files are current
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m trimtab_cli.generate --check

format: $(VENV)/.dev ## Format the code and apply safe lint fixes
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

generate: $(VENV)/.dev ## Rewrite the generated files from the types
	$(BIN)/python -m trimtab_cli.generate

bench: $(VENV)/.dev ## Measure decision speed and the control laws
	$(BIN)/python -m benchmarks.decision_speed
	$(BIN)/python -m benchmarks.step_response

lock: $(VENV)/.dev ## Pin the dependencies in constraints.txt
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "trimtab needs Python 3.11 or newer; name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@ $(VENV)/.runtime
