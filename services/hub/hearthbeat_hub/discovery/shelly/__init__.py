"""Shelly Gen2 and later, through their RPC channel on MQTT."""
