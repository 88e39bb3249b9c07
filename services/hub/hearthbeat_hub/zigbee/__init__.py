"""The Zigbee2MQTT driver: messages in, publishes and events out, with no I/O and no clock."""
