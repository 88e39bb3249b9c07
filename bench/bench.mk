.PHONY: bench bench-peer
bench: dev programs  ## Measure speed and memory; ARGS=--help lists the parts
	$(BIN)/python -m bench $(ARGS)

bench-peer: dev programs $(HOME_ASSISTANT)/for-bench  ## The same, beside Home Assistant
	$(BIN)/python -m bench --home-assistant $(HOME_ASSISTANT)/bin/python $(ARGS)

# The requirements of its mqtt and recorder integrations.
$(HOME_ASSISTANT)/for-bench: | $(HOME_ASSISTANT)/installed
	$(BIN)/uv pip install -q --python $(HOME_ASSISTANT)/bin/python \
		paho-mqtt sqlalchemy fnv-hash-fast psutil-home-assistant aiohasupervisor
	touch $@
