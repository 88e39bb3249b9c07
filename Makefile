protos:
	.venv/bin/python protos/generate.py
.PHONY: protos
