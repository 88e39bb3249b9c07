"""The rules of ingest. Nothing here does I/O or reads a clock."""
