.PHONY: simulate

SEEDS ?= 100000
FIRST ?= 0

simulate: dev  ## Play SEEDS seeds of the fault simulation from FIRST on, or replay one SEED
	$(BIN)/python -m tests.simulation $(if $(SEED),--replay $(SEED),--seeds $(SEEDS) --first $(FIRST))
