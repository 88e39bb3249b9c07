BASELINE := tests/upgrades/protos.binpb

.PHONY: breaking breaking-baseline upgrade-fixtures

breaking: dev  ## Fail if the protos would break a caller of the baseline
	$(BIN)/buf breaking protos --against $(BASELINE)

breaking-baseline: dev  ## Make today's protos the baseline
	$(BIN)/buf build protos --exclude-source-info --output $(BASELINE)

upgrade-fixtures: dev programs  ## Keep this version's databases and hub folder, for later versions to open
	$(BIN)/python -m tests.upgrades.new_fixtures
	$(BIN)/pytest --quiet tests/upgrades/test_fixtures.py
