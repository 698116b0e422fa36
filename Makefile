PYTHON ?= python3
VENV   := .venv
BIN    := $(VENV)/bin

.DEFAULT_GOAL := help
.PHONY: help demo demo-compose test e2e lab trial lab-agent fuzz chaos manual images check format generate bench lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

# conda-forge has a control plane for Linux on x86-64 only.
NATIVE := $(filter Linux-x86_64,$(shell uname -s)-$(shell uname -m))

demo: $(if $(NATIVE),$(VENV)/.runtime,demo-compose) ## Watch pods follow their load on a local cluster (ARGS="--duration 60")
	@$(if $(NATIVE),$(BIN)/trimtab demo $(ARGS))

demo-compose: images ## The same, with each service in a container
	@trap 'docker compose --project-name trimtab-demo down --volumes' EXIT; trap exit INT TERM; \
	docker compose --project-name trimtab-demo up --wait && \
	echo "The console is at http://$$(docker compose --project-name trimtab-demo port console 8090), with the token" \
		$$(docker compose --project-name trimtab-demo exec --no-TTY console cat /var/lib/trimtab/token) >&2 && \
	docker compose --project-name trimtab-demo exec $$([ -t 0 ] || echo --no-TTY) --user 65532 sandbox \
		trimtab demo --sandbox /var/lib/trimtab/sandbox $(ARGS)

test: $(VENV)/.dev ## Run the tests, against real servers (ARGS="tests/unit -k solver")
	$(BIN)/pytest $(or $(ARGS),--numprocesses=3 --dist=loadgroup --no-loadscope-reorder)

e2e: $(VENV)/.dev ## Install the chart on a real kubelet, in a container, and resize a real service
	deploy/image/build.sh trimtab nats node
	$(BIN)/pytest tests/e2e $(ARGS)

lab: $(VENV)/.dev ## Run real software on a real kubelet, beside unmanaged twins, and judge the harm (ARGS="--seed 2 pool")
	deploy/image/build.sh trimtab nats node lab
	$(BIN)/python -m tests.lab $(ARGS)

trial: $(VENV)/.dev ## Measure trimtab against the real HPA and the best fixed size, on a full node (ARGS="--plan")
	$(if $(findstring --plan,$(ARGS)),,deploy/image/build.sh trimtab nats node lab)
	$(BIN)/python -m tests.trial $(ARGS)

lab-agent: $(VENV)/.dev ## Measure what the node agent gives to pods that have no sidecar (ARGS="--output /tmp/lab")
	deploy/image/build.sh trimtab nats node lab
	$(BIN)/python -m tests.lab.agent $(ARGS)

fuzz: $(VENV)/.dev ## Fuzz each parser for 20 s, guided by coverage (ARGS="traces --seconds 300")
	$(BIN)/pip install --quiet --disable-pip-version-check atheris
	$(BIN)/python -m tests.fuzz $(ARGS)

chaos: $(VENV)/.dev ## Run every service under seeded faults, and check the invariants (ARGS="3 7" plays those seeds)
	$(BIN)/python -m chaos $(ARGS)

manual: $(VENV)/.dev ## Run the docs' commands in a fresh clone of HEAD (ARGS="--install wheel docs/sla.md")
	$(BIN)/python -m tests.manual $(ARGS)

images: ## Build the images, on local bases if none can be pulled
	deploy/image/build.sh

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
	$(BIN)/python -m tests.compatibility.surface

bench: $(VENV)/.dev ## Measure the control laws, speed and footprint
	$(BIN)/python -m benchmarks.decision_speed
	$(BIN)/python -m benchmarks.step_response
	$(BIN)/python -m benchmarks.sample_to_patch
	$(BIN)/python -m benchmarks.idle_cost
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.soak
	$(BIN)/python -m benchmarks.proxy_latency
	$(BIN)/python -m benchmarks.scheduling.agreement
	$(BIN)/python -m benchmarks.scheduling.evictions
	$(BIN)/python -m benchmarks.scheduling.speed
	$(BIN)/python -m benchmarks.scheduling.scale
	$(BIN)/python -m benchmarks.simulator.importing
	$(BIN)/python -m benchmarks.simulator.questions
	$(BIN)/python -m benchmarks.forecasting.accuracy
	$(BIN)/python -m benchmarks.game.speed
	$(BIN)/python -m benchmarks.game.storm
	$(BIN)/python -m benchmarks.game.sidecar
	$(BIN)/python -m benchmarks.console_pages
	$(BIN)/python -m benchmarks.explain_speed

lock: $(VENV)/.dev ## Pin the dependencies in constraints.txt
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

$(BIN)/pip:
	tools/make-venv.sh $(PYTHON) $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@ $(VENV)/.runtime
