"""The route to devices that announce themselves on the home's MQTT broker. No I/O."""
