.PHONY: sweep
sweep: dev programs  ## Drive every Zigbee model through its real converters and the hub
	$(BIN)/pytest --capture=no tests/sweep/every_model.py $(ARGS)
