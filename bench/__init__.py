"""The benchmark. docs/contributor/performance.md says what each figure means."""
