.PHONY: drill drill-short
drill: dev programs  ## Break each part of a replicated installation, then check its history
	$(BIN)/python -m tests.drill $(ARGS)

drill-short: dev programs  ## The same with fewer devices and faults, as CI runs it
	$(BIN)/python -m tests.drill --short $(ARGS)
