"""Every query of ingest, by subject. Each takes a connection and commits nothing itself."""
