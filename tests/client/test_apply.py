"""`routine export` and `routine apply`, against `hearthbeat up --demo`."""

import asyncio
import json
import os
import pty
import re
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import httpx
import pytest

from hearthbeat_cli.client.routine_file.syntax import KINDS
from hearthbeat_model import routine as model
from tests.connector.fake_home_assistant import TOKEN
from tests.connector.running import in_a_thread
from tests.importing.moving_in import Originals, write_folder
from tests.support.processes import is_listening
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / f"docs/household/{it}.md" for it in ("routines", "variables", "reaching-out")]
MANUAL = re.findall(r"```yaml\n(.*?)```", "".join(it.read_text() for it in PAGES), re.DOTALL)
NOTHING = "Nothing to change.\n"
EMPTY = "{routines: [], variables: [], people: []}"


@pytest.fixture(autouse=True)
def no_routines(user):
    user.apply(EMPTY, "--prune")


def saved(platform):
    return {it["name"]: it for it in platform.api.items(f"/properties/{platform.home}/routines")}


def versions(platform):
    routines = platform.api.items(f"/properties/{platform.home}/routines")
    return {it["id"]: it["version"] for it in routines}


def create(platform, name, *do, **rest):
    body = {"name": name, "do": do or [{"kind": "wait", "seconds": 1}], **rest}
    return platform.api.call("POST", f"/properties/{platform.home}/routines", body)["id"]


@pytest.fixture(scope="module")
def ids(platform):
    api, home = platform.api, f"/properties/{platform.home}"
    app = api.call("POST", "/developer-apps", {"name": "Alarm"})
    api.call("PUT", f"{home}/connectors/{app['id']}")
    alarm = {"endpoints": [{"address": "a", "name": "Alarm", "capabilities": ["security"]}]}
    api.call("PUT", f"/developer/v1{home}/endpoints", alarm, auth=tuple(app["live"].values()))
    return {
        it["name"]: it["id"]
        for path in ("rooms", "endpoints")
        for it in api.items(f"{home}/{path}")
    }


def of_every_kind(ids, child):
    def state(name, field, value, **rest):
        return {"kind": "state", "thingId": ids[name], "field": field, "value": value, **rest}

    presence = {"kind": "presence", "is": "vacant", "roomId": ids["Hall"], "forSeconds": 300}
    coffee = {"set": {"coffee_machine.power": True}, "waitForReady": True}
    return {
        "enabled": False,
        "origin": "remote_cell",
        "notifyIfUnconfirmed": True,
        "securityConsent": True,
        "when": [
            {"kind": "time", "at": "07:05:09"},
            {"kind": "sun", "event": "sunrise", "offsetMinutes": -20},
            {"kind": "button", "thingId": ids["Remote"], "action": "on"},
            {"kind": "phrase", "text": "007"},
            state("Window", "sensor.battery", 9.5, op="lt", forSeconds=0),
            state("Window", "sensor.mode", "off"),
            presence,
            {"kind": "presence", "is": "occupied", "source": "phone"},
        ],
        "only": [
            {"kind": "time", "after": "22:00", "before": "06:00"},
            {"kind": "days", "days": ["sun", "mon"]},
            {"kind": "sun", "is": "down"},
            state("Thermostat", "thermostat.mode", "off", op="ne"),
            presence,
        ],
        "do": [
            {"kind": "thing", "thingId": ids["Coffee machine"], "readyRoomIds": [ids["Kitchen"]]}
            | coffee,
            {
                "kind": "thing",
                "thingId": ids["Thermostat"],
                "set": {"thermostat.mode": "off", "thermostat.target": 21.0},
                "waitForResult": True,
            },
            {"kind": "room", "set": {"light.on": "toggle"}, "excludeThingIds": [ids["Hall lamp"]]},
            {"kind": "room", "roomId": ids["Kitchen"], "set": {"light.color": "#001100"}},
            {"kind": "wait", "seconds": 90},
            {"kind": "notify", "text": "Line one: #1\n\n  - name: two"},
            {"kind": "say", "text": "null", "roomIds": [ids["Kitchen"]]},
            {"kind": "music", "roomId": ids["Kitchen"], "action": "play", "media": "a://b?c"},
            {"kind": "music", "thingId": ids["Kitchen speaker"], "action": "pause", "volume": 0},
            {"kind": "security", "thingId": ids["Alarm"], "mode": "off"},
            {"kind": "routine", "routineId": child},
        ],
    }


def test_an_export_changes_nothing_and_rebuilds_every_kind(user, platform, ids):
    every = of_every_kind(ids, child := create(platform, "on", {"kind": "notify", "text": "~"}))
    create(platform, "Every kind", *every.pop("do"), **every)
    user.apply(manual := "---\n".join(MANUAL))
    routines = map(model.SavedRoutine.model_validate, saved(platform).values())
    found = {type(entry) for it in routines for _, entry in model.entries_of(it)}
    assert found == {it.model for kinds in KINDS.values() for it in kinds.values()}
    original, before = saved(platform)["Every kind"], versions(platform)
    text = user("routine", "export")
    assert not re.search("(thing|room|rtn)_|YOUR-TOKEN", text)
    assert "Nothing to change." in user.apply(manual, "--dry-run")
    assert user.apply(text).endswith(NOTHING)
    assert user.apply(json.dumps(user("routine", "export", "--json"))).endswith(NOTHING)
    assert versions(platform) == before

    user.apply(EMPTY, "--prune")
    line = text[: text.index("<secret:")].count("\n") + 1
    assert re.search(f"yaml:{line}: .*Type the secret", user.apply(text, exits=2))
    shown = user.apply(re.sub("<secret:.{16}>", "YOUR-TOKEN", text))
    assert ("14 to create." in shown, "YOUR-TOKEN" in shown) == (True, False)
    assert sorted(user("routine", "export").splitlines()) == sorted(text.splitlines())
    rebuilt = json.dumps(saved(platform)["Every kind"]).replace(saved(platform)["on"]["id"], child)
    rebuilt = rebuilt.replace(', "excludeThingIds": []', "")
    one, other = (model.SavedRoutine.model_validate(it) for it in (original, json.loads(rebuilt)))
    fields = set(model.Routine.model_fields)
    assert one.model_dump(include=fields) == other.model_dump(include=fields)


def test_apply_shows_the_change_and_a_second_time_changes_nothing(user, platform):
    text = (ROOT / "examples/routines.yaml").read_text()
    assert '  +   - time: "22:30"' in user.apply(text, "--dry-run", exits=1)
    assert saved(platform) == {}
    assert "installed on the hub" in user.apply(text)
    assert saved(platform)["Bedtime"]["executable"]
    before = versions(platform)
    assert user.apply(text) == user.apply(text, "--dry-run") == NOTHING
    assert versions(platform) == before

    [change] = user.apply(re.sub(" +except.*\n", "", text), "--json")["changes"]
    assert (change["action"], change["name"], change["done"]) == ("update", "Bedtime", True)
    assert [it for it in change["diff"] if it[0] != " "] == ["-     except: [Porch light]"]
    assert saved(platform)["Bedtime"]["do"][0]["excludeThingIds"] == []


def test_what_a_routine_no_longer_has_returns_to_its_default(user):
    more = "names: {a: Blind}, when: start, only: {sun: up}, whenRunning: ignore, enabled: no"
    user.apply(f"{{name: A, {more}, do: {{wait: 1}}}}")
    assert "1 to update" in user.apply(bare := "{name: A, do: {wait: 1}}")
    assert user.apply(bare) == NOTHING


def test_one_fault_stops_the_whole_file(user, platform):
    text = "- {name: Good, do: {wait: 1}}\n- name: Bad\n  do: {thing: Hal lamp, set: on}"
    [fault] = user.apply(text, "--json", exits=2)["error"]["faults"]
    assert (fault["line"], fault["text"].endswith("Did you mean “Hall lamp”?")) == (3, True)
    assert saved(platform) == {}
    assert "No such file" in user("routine", "apply", user.folder / "absent.yaml", exits=2)


def test_what_only_the_platform_can_refuse_gets_its_line_and_a_count(user, platform):
    text = "- {name: Slow, do: {wait: 1}}\n- name: Fast\n  urgent: on\n  do: {routine: Slow}"
    output = user.apply(text, exits=2)
    assert re.search("routines.yaml:3: Cannot create “Fast”.*“Slow”, which waits", output)
    assert ("Made 1 of 2 changes." in output, list(saved(platform))) == (True, ["Slow"])


def test_changes_are_made_in_an_order_that_works(user, platform):
    user.apply(
        "[{name: A, do: {routine: B}}, {name: B, do: {routine: C}}, {name: C, do: {wait: 1}}]"
    )
    swapped = "[{name: B, do: {routine: A}}, {name: A, do: {wait: 1}}]"
    assert "Leaving 1 other routine alone" in user.apply(swapped, "--dry-run", exits=1)
    assert "2 to update, 1 to delete." in user.apply(swapped, "--prune")
    routines = saved(platform)
    assert (set(routines), routines["B"]["do"][0]["routineId"]) == ({"A", "B"}, routines["A"]["id"])


def test_routines_that_share_a_name_go_by_id_and_can_be_renamed(user, platform):
    first, second = create(platform, "Twin"), create(platform, "Twin")
    create(platform, "Parent", {"kind": "routine", "routineId": second})
    text = user("routine", "export")
    assert user.apply(text) == NOTHING
    assert f"Add “id: {first}” or" in user.apply("{name: twin, do: {wait: 2}}", exits=2)
    assert "1 to update, 2 unchanged." in user.apply(text.replace("Twin", "First", 1))
    assert saved(platform)["First"]["id"] == first


def test_a_step_follows_a_name_that_passes_to_another_routine(user, platform):
    old = create(platform, "Child")
    create(platform, "Parent", {"kind": "routine", "routineId": old})
    text = user("routine", "export") + f"  - {{name: Old, id: {old}, do: {{wait: 1}}}}\n"
    assert "1 to create, 2 to update." in user.apply(text)
    after = saved(platform)
    assert after["Parent"]["do"][0]["routineId"] == after["Child"]["id"] != old


def test_a_routine_whose_room_has_gone_can_still_be_exported_and_edited(user, platform):
    room = platform.api.call("POST", f"/properties/{platform.home}/rooms", {"name": "Loft"})["id"]
    create(platform, "Loft", {"kind": "room", "roomId": room, "set": {"light.on": True}})
    platform.api.call("DELETE", f"/rooms/{room}")
    text = user("routine", "export")
    assert (f"room: {room}" in text, user.apply(text)) == (True, NOTHING)
    assert "Loft was deleted" in user.apply(text + "      - wait: 1\n")


@pytest.mark.parametrize(("answer", "code", "names"), [(b"n\n", 7, []), (b"y\n", 0, ["Asked"])])
def test_at_a_terminal_it_asks_first(user, platform, answer, code, names):
    file = user.folder / "file.yaml"
    file.write_text("{name: Asked, do: {wait: 1}}")
    keyboard, terminal = pty.openpty()
    with user.started("routine", "apply", file, stdin=terminal) as (process, output):
        wait_for(lambda: "Apply?" in output())
        os.write(keyboard, answer)
        assert (process.wait(), list(saved(platform))) == (code, names)
    os.close(keyboard)
    os.close(terminal)


def test_a_masked_secret_moves_to_a_later_routine_without_being_lost(user):
    def file(**steps):
        return json.dumps([{"name": name, "do": step} for name, step in steps.items()])

    one, two = ({"publish": "door/code", "payload": it} for it in ("4711", "0815"))
    user.apply(file(A=one, B=two))
    a, b = (it["do"] for it in user("routine", "export", "--json")["routines"])
    assert "Made 0 of 2" in user.apply(file(A=b, B=a), exits=2)
    user.apply(file(A={"wait": 1}, B=a))
    assert user.apply(file(A={"wait": 1}, B=one)) == NOTHING


def test_variables_and_people_are_made_set_and_read_by_a_run_that_shows_its_way(user, platform):
    text = """
    variables: {name: Mode, choices: [Day, Night]}
    people: [Anna]
    routines:
      name: Blink
      when: {phrase: blink, id: asked}
      do:
        if: [{trigger: asked}, {state: Mode, value: Night}]
        then: {repeat: 5, do: {thing: Visits, set: {by: 1}}}
        else: {stop: Not by day.}
    """
    user("variable", "add", "Visits", "--type", "number", "--min", "-10")
    assert "hearthbeat person phone Anna" in user.apply(text)
    assert "→ else" in user("routine", "run", "blink", "--trigger", "Asked")
    assert user("variable", "set", "mode", "night") == "✓ confirmed  Mode  Night\n"
    assert user("variable", "set", "visits", "-2") == "✓ confirmed  Visits  -2\n"
    assert "1 to update" in user.apply(text.replace("Night]", "Night, Away]"))
    output = user("routine", "run", "blink", "--trigger", "asked")
    assert re.search("→ then .*Night.*passes 2 to 4 went the same way", output, re.DOTALL)
    assert re.search(r"Mode +Night +Day, Night or Away\nVisits +3 ", user("variable", "list"))
    assert "Day, Night, Away" in user("variable", "set", "mode", "nihgt", exits=2)

    httpx.post(user("person", "phone", "anna", "--json")["phoneUrl"], json={"place": "Work"})
    wait_for(lambda: user("person", "list") == "Anna  Work  by phone\n")
    assert "already a person" in user("person", "add", "ANNA", exits=5)


def test_the_example_of_modes_does_what_its_comment_says(user, platform):
    user("routine", "apply", ROOT / "examples/modes.yaml")
    user("variable", "set", "House", "mode", "Night")
    wait_for(lambda: "succeeded" in user("routine", "history", "Follow the mode"))
    output = user("why", "Follow", "the", "mode")
    assert "✓ confirmed  Thermostat  target 17.5 °C" in output
    assert 'text = "Good night. It is 19.5 °C inside."' in output


@contextmanager
def edits_answered(status, *, carried_out=False):
    send = httpx.Client.send

    def answer(client, request, **options):
        if request.method != "PATCH":
            return send(client, request, **options)
        if carried_out:
            send(client, request, **options)
        problem = {"type": "about:blank", "title": "Forbidden", "status": status}
        return httpx.Response(status, json=problem | {"reason": "forbidden", "detail": "No."})

    with patch.object(httpx.Client, "send", answer):
        yield


def test_a_home_moves_in_one_routine_at_a_time_and_no_job_is_done_twice_or_dropped(user, platform):
    things = platform.api.items(f"/properties/{platform.home}/endpoints")
    folder, file, assistant = user.folder / "config", user.folder / "imported.yaml", Originals()
    write_folder(folder, next(it["address"] for it in things if it["name"] == "Porch light"))
    user.env |= {
        "HEARTHBEAT_HOME_ASSISTANT": assistant.url,
        "HEARTHBEAT_HOME_ASSISTANT_TOKEN": TOKEN,
    }

    def bring(*options, exits=0):
        return user("import", "home-assistant", folder, "--output", file, *options, exits=exits)

    def sides():
        routines = saved(platform)
        live = [not routines[name]["shadow"] for name in ("Porch by remote", "Porch at dusk")]
        return list(zip(live, assistant.are_on()[:2], strict=True))

    async def serve():
        async with assistant.serving():
            await asyncio.Future()

    file.touch(0o644)
    bring()
    first, text = versions(platform), file.read_text()
    assert file.stat().st_mode & 0o777 == 0o600
    assert sides() == [(False, True)] * 2
    assert "# From automations.yaml, line 5.\n  - name: Porch at dusk" in text
    assert "# Not imported: Cellar" in text
    assert "Nothing was sent" in user("routine", "run", "Porch at dusk")
    bring()
    assert (versions(platform), file.read_text()) == (first, text)

    assert "No answer" in user("import", "go-live", "Porch at dusk", exits=4)
    with in_a_thread(serve()):
        assistant.config = {"initial_state": True}
        wait_for(lambda: is_listening(assistant.port))
        assert "initial_state" in user("import", "go-live", "Porch at dusk", exits=5)
        assistant.config, assistant.refuses = {}, "homeassistant.save_persistent_states"
        assert "as it was" in user("import", "go-live", "Porch at dusk", exits=5)
        assert sides() == [(False, True)] * 2

        assert "start the hub with" in user("import", "go-live", "Garage", exits=5)
        assert "“Guests come”" in user("import", "go-live", "Welcome", exits=5)
        assistant.states["automation.number_4"]["state"] = "off"
        assert "name it too" in user("import", "go-live", "Welcome", "--together", exits=5)
        assistant.states["automation.number_4"]["state"] = "on"
        user("import", "go-live", "Welcome", "--together")
        assert assistant.are_on() == [True, True, True, False, False]

        with edits_answered(403):
            assert "as it was" in user("import", "go-live", "Porch at dusk", exits=3)
        assert sides() == [(False, True)] * 2
        with edits_answered(504):
            assert "NEITHER" in user("import", "go-live", "Porch at dusk", exits=6)
        assert sides() == [(False, True), (False, False)]
        with edits_answered(504, carried_out=True):
            assert "is live" in user("import", "go-live", "Porch at dusk", exits=6)
        user("import", "go-live", "porch", "at", "dusk")
        assert sides() == [(False, True), (True, False)]
        assert "succeeded" in user("routine", "run", "Porch at dusk")
        assert "is live now" in user("routine", "apply", file, exits=2)
        live = versions(platform)
        bring()
        assert versions(platform) == live
        assert user("routine", "apply", file) == NOTHING

        with edits_answered(403):
            assert "Nothing changed" in user("import", "hand-back", "Porch at dusk", exits=3)
        with edits_answered(504):
            assert "again" in user("import", "hand-back", "Porch at dusk", exits=6)
        assert sides() == [(False, True), (True, False)]
        user("import", "hand-back", "Porch at dusk")
        assert sides() == [(False, True)] * 2
    file.write_text(f"# Mine.\n{file.read_text()}")
    assert "--overwrite" in bring(exits=2)
    assert file.read_text().startswith("# Mine.")


def test_a_file_switches_routines_that_nest_each_other_together(user, platform):
    text = """
        - {name: Child, do: {wait: 1}, shadow: SIDE}
        - {name: Parent, do: {routine: Child}, shadow: SIDE}
    """
    for shadow in (True, False, True):
        user.apply(text.replace("SIDE", str(shadow)))
        assert [it["shadow"] for it in saved(platform).values()] == [shadow] * 2
