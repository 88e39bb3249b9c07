"""The one table of what each `reason` means to a person, and what to do about it.

The API sends these sentences beside the reasons, so the console and the command line agree.
`{name}` stands for the thing, routine or hub that the reason is about.
"""

_HUB_TROUBLES = {
    "broker_unreachable": "The hub cannot reach the home's MQTT broker. Check that it is running.",
    "zigbee2mqtt_offline": "Zigbee2MQTT is not running. Start it, and check its log.",
    "zigbee2mqtt_not_answering": "Zigbee2MQTT has stopped answering the hub. Restart it.",
    "zigbee2mqtt_output_not_json": (
        "Zigbee2MQTT does not publish JSON. Set its advanced.output to json."
    ),
    "clock_wrong": (
        "The hub's clock is wrong, so timed routines are waiting. Let it reach a time server."
    ),
}
_ASKING = {
    "no_answer": "{name} did not answer. Check that it has power and is in range.",
    "no_hub": "This home has no hub. Add one under Devices.",
    "hub_offline": "The hub is offline. Check its power and its network.",
    "hub_no_reply": "The hub did not reply about {name}. Check the hub's network, and try again.",
}
_SENTENCES = _HUB_TROUBLES | _ASKING


def explain(reason: str, name: str) -> str:
    """A hub or a connector may give a reason of its own, which is passed on as words."""
    if sentence := _SENTENCES.get(reason):
        return sentence.format(name=name)
    return f"{name}: {reason[:200].replace('_', ' ').rstrip('.')}."
