"""The route through Home Assistant. The connector shares `mapping` and `websocket`."""
