"""Home Assistant's MQTT discovery format, which ESPHome, Z-Wave JS UI and many others speak."""
