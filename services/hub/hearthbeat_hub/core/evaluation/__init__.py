"""Working out conditions and templates from what the hub knows now."""
