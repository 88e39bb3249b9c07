.PHONY: discovery
discovery: dev programs $(HOME_ASSISTANT)/installed  ## Compare --mqtt with real Home Assistant on real Zigbee2MQTT's announcements
	HOME_ASSISTANT_PYTHON=$(HOME_ASSISTANT)/bin/python \
		$(BIN)/pytest --capture=no tests/discovery/against_home_assistant.py $(ARGS)
