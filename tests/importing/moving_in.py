"""A Home Assistant folder for the demo house, and a Home Assistant that runs its automations."""

import json

from tests.connector.fake_home_assistant import FakeHomeAssistant

AUTOMATIONS = """\
- id: "1"
  alias: Porch by remote
  triggers: {trigger: time, at: "03:00:00"}
  actions: {action: script.porch}
- id: "2"
  alias: Porch at dusk
  triggers: {trigger: sun, event: sunset}
  actions: {action: script.porch}
- id: "3"
  alias: Garage
  triggers: {trigger: sun, event: sunset}
  actions: {action: light.turn_on, target: {entity_id: light.garage}}
- alias: Cellar
  triggers: {trigger: no_such_trigger}
  actions: {action: script.porch}
- id: "4"
  alias: Guests come
  triggers: {trigger: time, at: "03:00:00"}
  actions: {action: input_boolean.turn_on, target: {entity_id: input_boolean.guests}}
- id: "5"
  alias: Welcome
  triggers: {trigger: state, entity_id: input_boolean.guests, to: "on"}
  actions: {action: light.turn_on, target: {entity_id: light.porch}}
"""
SCRIPTS = """\
porch:
  alias: Light the porch
  mode: restart
  sequence:
    - {action: light.turn_on, target: {entity_id: light.porch}}
    - {delay: 0}
"""


def write_folder(folder, porch_address):
    (folder / ".storage").mkdir(parents=True)
    (folder / "configuration.yaml").write_text(
        "automation: !include automations.yaml\nscript: !include scripts.yaml\n"
        "input_boolean: {guests: {name: Guests}}\n"
    )
    (folder / "automations.yaml").write_text(AUTOMATIONS)
    (folder / "scripts.yaml").write_text(SCRIPTS)
    porch = {"entity_id": "light.porch", "platform": "mqtt", "id": "a" * 32}
    entities = [porch | {"unique_id": f"{porch_address}_light_zigbee2mqtt"}]
    (folder / ".storage/core.entity_registry").write_text(
        json.dumps({"data": {"entities": entities}})
    )


class Originals(FakeHomeAssistant):
    """Its automations were renamed, so only their ids find them."""

    def __init__(self):
        super().__init__()
        self.config, self.refuses = {}, None
        self.on_call = self._called
        for id in "12345":
            self.report(f"automation.number_{id}", "on", id=id)
        self.report("input_boolean.guests", "off", friendly_name="Guests")

    def are_on(self):
        return [it["state"] == "on" for id, it in self.states.items() if "automation." in id]

    def _called(self):
        service, entity_id, _ = self.calls[-1]
        if service == self.refuses:
            self.refuses = None
            return "unknown_error"
        if entity_id:
            self.states[entity_id]["state"] = service.removeprefix("automation.turn_")
        return None

    def _do(self, connection, message):
        if message["type"] == "automation/config":
            return {"success": True, "result": {"config": self.config}}
        return super()._do(connection, message)
