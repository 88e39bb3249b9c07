"""Moving in from real Home Assistant, and back out: `make home-assistant`."""

from tests.client.user import User
from tests.connector.home import Home
from tests.connector.real_home_assistant import Assistant
from tests.home_assistant.real_home_assistant import GUESTS, LAMP, call, hub, runs_of
from tests.support.platform import Platform
from tests.support.waiting import wait_for

AUTOMATIONS = f"""\
- id: "17"
  alias: Guests
  triggers: {{trigger: state, entity_id: {GUESTS}, from: "off", to: "on"}}
  actions: {{action: light.turn_on, target: {{entity_id: {LAMP}}}}}
- id: "18"
  alias: Started
  triggers: {{trigger: homeassistant, event: start}}
  actions:
    - delay: 0.2
    - {{action: homeassistant.update_entity, target: {{entity_id: {LAMP}}}}}
"""


def test_an_automation_agrees_in_shadow_stays_off_once_live_and_can_be_handed_back(tmp_path):
    for name in ("assistant", "config", "platform"):
        (tmp_path / name).mkdir()
    # The import's copy has no registry, so only the hub can say which thing each entity is.
    for name in ("assistant", "config"):
        (tmp_path / name / "automations.yaml").write_text(AUTOMATIONS)
    with (
        Assistant(tmp_path / "assistant") as assistant,
        Platform(tmp_path / "platform") as platform,
    ):
        # A new Home Assistant is slow to save its registry, by whose ids it restores states.
        assistant.start()
        assistant.close()
        assistant.start()
        home = Home(platform)
        user = User(
            tmp_path,
            HEARTHBEAT_URL=platform.url,
            HEARTHBEAT_TOKEN=platform.token,
            HEARTHBEAT_HOME=home.id,
            HEARTHBEAT_HOME_ASSISTANT=assistant.url,
            HEARTHBEAT_HOME_ASSISTANT_TOKEN=assistant.admin_token,
        )

        def guests_come():
            call(assistant, GUESTS, "turn_off")
            call(assistant, LAMP, "turn_off")
            call(assistant, GUESTS, "turn_on")
            wait_for(lambda: assistant.state(LAMP)["state"] == "on")

        with hub(home, tmp_path / "hub", assistant, assistant.admin_token):
            home.thing("Bed Light", status="online")
            print(user("import", "home-assistant", tmp_path / "config", "-o", tmp_path / "r.yaml"))
            routines = platform.api.items(f"/properties/{home.id}/routines")
            routine, started = sorted(routines, key=lambda it: it["name"])
            guests_come()
            wait_for(lambda: platform.api.read(f"/routines/{routine['id']}")["tally"]["agreed"])

            print(user("import", "go-live", "Guests"))
            triggered = assistant.state("automation.guests")["attributes"]["last_triggered"]
            guests_come()
            wait_for(lambda: runs_of(home, routine["id"])[0]["status"] == "succeeded")
            assert assistant.state("automation.guests")["attributes"]["last_triggered"] == triggered

            assert runs_of(home, started["id"]) == []
            assistant.process.kill()
            assistant.close()
            assistant.start()
            assert assistant.state("automation.guests")["state"] == "off"
            wait_for(lambda: [it["status"] for it in runs_of(home, started["id"])] == ["shadowed"])
            print(user("import", "hand-back", "Guests"))
            assert assistant.state("automation.guests")["state"] == "on"
            assert platform.api.read(f"/routines/{routine['id']}")["shadow"]
