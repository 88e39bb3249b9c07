PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
unexport PYTHONDONTWRITEBYTECODE  # The tests start many processes.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
apt-install = $(SUDO) apt-get update -qq && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(1)
PROTOS := $(wildcard protos/hearthbeat/*/v1/*.proto)

PYTEST := $(BIN)/pytest --numprocesses 8 --dist loadfile --no-loadscope-reorder
.PHONY: generate run test test-release test-console lint protos migration schemas reference lock dev programs

run: .venv/.run  ## Set up, then start the platform with a demo house
	$(BIN)/hearthbeat up --demo $(ARGS)

test: dev programs  ## Set up, then run the tests, other than those of the two targets below
	$(PYTEST) --ignore tests/console --ignore tests/deploy --ignore tests/upgrades $(ARGS)
test-release: dev programs  ## Test the chart, Compose, systemd units, and earlier releases' data and hubs
	$(PYTEST) --numprocesses 4 tests/deploy tests/upgrades $(ARGS)
test-console: dev programs  ## Run the console's tests in Chromium
	$(PYTEST) --numprocesses 4 tests/console $(ARGS)

lint: dev  ## Check style, types, imports and protos
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint protos

generate: protos schemas resources reference  ## Write every generated file again

protos:  ## Generate the gRPC client again
	$(BIN)/python protos/generate.py

migration: dev  ## SERVICE=ingest NAME="Add a column": write a migration from the tables
	mkdir -p services/$(SERVICE)/hearthbeat_$(SERVICE)/migrations
	$(BIN)/python -m hearthbeat_chassis.migrations.new $(SERVICE) "$(NAME)"
	$(BIN)/ruff format -q services/$(SERVICE)/hearthbeat_$(SERVICE)/migrations

schemas: dev  ## Write the documents' JSON Schema again
	$(BIN)/python -m hearthbeat_model.schemas services/model/schemas

reference: dev  ## Write docs/reference again
	$(BIN)/python -m reference

lock: dev  ## Pin the dependencies again
	$(BIN)/uv pip compile -q $(PINS) pyproject.toml -o requirements.txt
	$(BIN)/uv pip compile -q $(PINS) pyproject.toml --extra dev -c requirements.txt -o requirements-dev.txt
PINS := --universal --generate-hashes --no-header --no-annotate --python-version 3.11

dev: .venv/.dev

# What the tests run against, from apt where it is missing.
MISSING = $(if $(shell PATH="$$PATH:/usr/sbin" command -v mosquitto),,mosquitto) \
	$(if $(shell PATH="$$PATH:/usr/sbin" command -v pgbouncer),,pgbouncer) \
	$(if $(shell command -v chromium),,chromium) \
	$(if $(shell command -v git),,git) \
	$(if $(shell command -v npm),,npm) \
	$(if $(shell command -v openssl),,openssl) \
	$(if $(shell command -v systemd-analyze),,systemd) \
	$(if $(shell command -v initdb)$(wildcard /usr/lib/postgresql/*/bin/initdb),,postgresql)
programs:
	$(if $(strip $(MISSING)),$(call apt-install,$(strip $(MISSING))))

.venv/bin/pip:
	$(PYTHON) -m venv .venv || { $(call apt-install,python3-venv) && $(PYTHON) -m venv .venv; }

.venv/.run: requirements.txt pyproject.toml $(PROTOS) | .venv/bin/pip
	$(BIN)/pip install -q --require-hashes -r requirements.txt
	$(BIN)/pip install -q --no-deps -e .
	touch $@

.venv/.dev: requirements-dev.txt pyproject.toml $(PROTOS) | .venv/bin/pip
	$(BIN)/pip install -q --require-hashes -r requirements-dev.txt
	$(BIN)/pip install -q --no-deps --no-build-isolation -e .
	touch $@ .venv/.run

include $(wildcard tests/*/*.mk deploy/*.mk bench/*.mk)
