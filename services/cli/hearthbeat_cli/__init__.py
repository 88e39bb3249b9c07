"""The `hearthbeat` command, the embedded stack and the demo home."""
