"""Between Home Assistant's entities and things, for the hub and the connector alike. No I/O."""
