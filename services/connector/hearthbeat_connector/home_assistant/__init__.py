"""The connector for Home Assistant. Only `bridge` and `websocket` do I/O."""
