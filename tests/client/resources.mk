.PHONY: resources resources-current

resources: dev  ## Generate the command line's classes for the API's answers again
	$(BIN)/python services/cli/generate.py

resources-current: dev
	$(BIN)/python services/cli/generate.py --check || { echo "Run: make resources"; false; }

lint: resources-current
