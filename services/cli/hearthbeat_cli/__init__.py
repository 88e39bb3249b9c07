"""The command line, including `hearthbeat up` and its demo home."""
