.PHONY: bench bench-peer
bench: dev programs  ## Measure speed and memory; ARGS=--help lists the parts
	$(BIN)/python -m bench $(ARGS)

bench-peer: dev programs $(HOME_ASSISTANT)/installed  ## The same, beside Home Assistant
	$(BIN)/python -m bench --home-assistant $(HOME_ASSISTANT)/bin/python $(ARGS)
