"""Announcements as ESPHome words them."""

NODE = {"ids": "a4cf12b3c4d5", "name": "Shed", "mf": "Espressif", "cns": [["mac", "a4cf12b3c4d5"]]}


def entity(platform, key, **options):
    config = {"name": key.title(), "uniq_id": f"ESP{platform}{key}", "dev": NODE}
    config |= {"stat_t": f"shed/{key}/state", "avty_t": "shed/status"}
    config = {name: value for name, value in (config | options).items() if value is not ...}
    return {f"homeassistant/{platform}/shed/{key}/config": config}


def switch(key="relay", **options):
    return entity("switch", key, **{"cmd_t": f"shed/{key}/command"} | options)


def obeying(topic, payload):
    if topic.endswith("/command"):
        yield topic.replace("/command", "/state"), payload


DOOR = entity("binary_sensor", "door", dev_cla="door")
LEAK = entity("binary_sensor", "leak", dev_cla="moisture")
