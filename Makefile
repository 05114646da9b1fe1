PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
KAFKA_VERSIONS ?= 4.4.0 3.9.1 3.5.2
# Tests spend much of their time waiting, so more workers than cores pay off. Each has its own broker.
WORKERS ?= 4
# Where the environment forbids bytecode files, every worker would compile every test again.
PYTEST = PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup --no-loadscope-reorder

.PHONY: demo test quick test-versions lint bench image

demo: $(VENV)/.runtime  ## A local Kafka, and elman correcting it. Pass flags as ARGS='--duration 30s'.
	@$(BIN)/elman demo $(ARGS)

test: lint  ## Every check. Pass pytest's arguments as ARGS='-k audit'.
	@$(BIN)/python -m compileall -q elman
	$(PYTEST) $(ARGS)

quick: WORKERS = 3
quick: $(VENV)/.dev  ## The tests that need no broker, except the few that are marked slow.
	@$(BIN)/python -m compileall -q elman
	$(PYTEST) --quick $(ARGS)

test-versions: $(VENV)/.dev  ## The suite on each Kafka version. One that fails does not stop the rest.
	@failed=; for version in $(KAFKA_VERSIONS); do \
		echo "Kafka $$version"; \
		ELMAN_TEST_KAFKA=$$version $(PYTEST) $(ARGS) || failed="$$failed $$version"; \
	done; \
	test -z "$$failed" || { echo "Failed on Kafka$$failed" >&2; exit 1; }

bench: $(VENV)/.dev  ## The benchmarks, or one of them with PART=busy. Pass their arguments as ARGS.
	@$(BIN)/python -m compileall -q elman
	$(BIN)/python -m bench $(PART:%=--part %) $(ARGS)

image: $(VENV)/.dev  ## Build the container image with buildah, then run and check it. Needs root.
	container/image.sh $(BIN)/python

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@ $(VENV)/.runtime
