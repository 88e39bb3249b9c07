"""The MQTT client that the hub, the relay and the command line share."""
