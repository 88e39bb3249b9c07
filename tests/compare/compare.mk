# Home Assistant without its integrations' requirements, on the Python that it needs. Takes micromamba.
COMPARE ?= $(HOME)/.cache/hearthbeat/compare

.PHONY: compare
compare: dev $(COMPARE)/installed  ## DIR=folder: play its exact automations to Home Assistant and the hub
	$(BIN)/python -m tests.compare --python $(COMPARE)/bin/python $(ARGS) \
		$(if $(DIR),"$(DIR)",--own --stories 2 tests/compare/home)

$(COMPARE)/bin/python:
	micromamba create --yes --quiet --prefix $(COMPARE) --channel conda-forge python=3.14

$(COMPARE)/installed: $(lastword $(MAKEFILE_LIST)) | dev $(COMPARE)/bin/python
	$(BIN)/uv pip install -q --python $(COMPARE)/bin/python homeassistant==2026.12.2 paho-mqtt==2.2.0 \
		zwave-js-server-python==0.75.0
	touch $@
