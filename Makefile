protos:
	.venv/bin/python protos/generate.py
.PHONY: protos
migration:
	mkdir -p services/$(SERVICE)/hearthbeat_$(SERVICE)/migrations
	.venv/bin/python -m hearthbeat_chassis.migrations.new $(SERVICE) "$(NAME)"
	.venv/bin/ruff format -q services/$(SERVICE)/hearthbeat_$(SERVICE)/migrations
