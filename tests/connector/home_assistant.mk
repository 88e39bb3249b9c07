# Real Home Assistant, from PyPI, on the Python that it needs. Takes micromamba and about 1 GB.
HOME_ASSISTANT ?= $(HOME)/.cache/hearthbeat/home-assistant

.PHONY: home-assistant
home-assistant: dev $(HOME_ASSISTANT)/installed  ## Run the hub's route and the connector against real Home Assistant
	HOME_ASSISTANT_PYTHON=$(HOME_ASSISTANT)/bin/python \
		$(BIN)/pytest --verbose tests/connector/real_home_assistant.py \
		tests/home_assistant/real_home_assistant.py tests/importing/real_home_assistant.py $(ARGS)

$(HOME_ASSISTANT)/bin/python:
	micromamba create --yes --quiet --prefix $(HOME_ASSISTANT) --channel conda-forge python=3.14

# After Home Assistant itself come the requirements of the integrations that are used:
# demo, tts, ffmpeg, mqtt and recorder.
$(HOME_ASSISTANT)/installed: $(lastword $(MAKEFILE_LIST)) | dev $(HOME_ASSISTANT)/bin/python
	$(BIN)/uv pip install -q --python $(HOME_ASSISTANT)/bin/python homeassistant==2026.12.2 \
		gazetteer-matcher==1.1.0 ha-ffmpeg==3.2.2 hassil==3.13.1 \
		home-assistant-intents==2026.12.1 mutagen==1.48.1 \
		paho-mqtt sqlalchemy fnv-hash-fast psutil-home-assistant aiohasupervisor
	touch $@
