"""The sentences of triggers, conditions and steps."""

import pytest

from hearthbeat_routines.core.description import describe
from tests.routines.house import HOUSE, OFF, WAIT, define, layout_of, state, thing, write

HOME = layout_of(
    *HOUSE.things.values(),
    *(thing(id, "variable") for id in ("mode", "guests", "count", "alarm_time")),
    thing("anna", "person"),
    thing("pad", "switch", name="iPad"),
)
LIT, WARM = state("lamp", "light.on", True), state("weather", "sensor.temperature", 20, "gt")
DOWN = {"kind": "sun", "is": "down"}
PRESS = {"kind": "button", "thingId": "remote", "action": "single"}


def t(text):
    return {"template": text}


def of(kind, *conditions):
    return {"kind": kind, "of": conditions}


def entry(kind, **fields):
    return {"kind": kind, **{name.removesuffix("_"): value for name, value in fields.items()}}


def said(*do, **fields):
    return describe(define(*do, **fields).routine, HOME, {})


TRIGGERS = {
    "Every minute.": entry("every", seconds=60),
    "Every 1 hour and 30 minutes.": entry("every", seconds=5400),
    "At 09:00 on Monday.": entry("every", cron="0 9 * * MON"),
    "10 minutes before the time in Alarm time.": entry(
        "time", variableId="alarm_time", offsetMinutes=-10
    ),
    "At sunset (“dusk”).": entry("sun", event="sunset", id="dusk"),
    "When Lamp or Spot is on, having been off, at most once every 5 minutes.": entry(
        "state", thingIds=["lamp", "spot"], field="light.on", value=True, from_=False,
        floorSeconds=300,
    ),
    "When Mode is “away” for {{ count.value }} seconds.": state(
        "mode", "variable.value", "away", forSeconds=t("{{ count.value }}")
    ),
    "When Anna is at “Work”.": state("anna", "person.place", "Work"),
    "When the temperature of Weather changes by 0.5 °C or more.": entry(
        "change", thingId="weather", field="sensor.temperature", by=0.5
    ),
    "When {{ hall.temperature > 20 }} turns true.": entry(
        "template", template="{{ hall.temperature\n  > 20 }}"
    ),
    "When Lamp goes offline for 3 days.": entry(
        "status", thingId="lamp", is_="offline", forSeconds=3 * 86400
    ),
    "When the hub starts.": entry("start"),
    "When “ring” arrives on door/bell.": entry("mqtt", topic="door/bell", payload="ring"),
    "When Home Assistant fires tag_scanned with tag_id “a1”.": entry(
        "event", event="tag_scanned", data={"tag_id": "a1"}
    ),
}  # fmt: skip
CONDITIONS = {
    "Only if Lamp is on or the sun is down.": of("any", LIT, DOWN),
    "Only if Lamp is off and the temperature of Weather is at most 20 °C.": of("not", LIT, WARM),
    "Only if (Lamp is on and the sun is down) or Guests is on.": of(
        "any", of("all", LIT, DOWN), state("guests", "variable.value", True)
    ),
    "Only if Lamp is off or the sun is not down.": of("not", of("all", LIT, DOWN)),
    "Only if it is not true that Lamp is on for 1 minute.": of("not", LIT | {"forSeconds": 60}),
    "Only if {{ a.on }} is true.": entry("template", template="{{ a.on }}"),
    "Only if the trigger is “dusk”.": entry("trigger", id="dusk"),
    "Only while it is between 30 minutes before sunset and sunrise.": (
        DOWN | {"sunsetOffsetMinutes": -30}
    ),
    "Only from {{ alarm.value }} until 09:00.": entry(
        "time", after=t("{{ alarm.value }}"), before="9:00"
    ),
}
STEPS = {
    "If Lamp is on, turn off Lamp, then wait 1 second; otherwise turn on Spot.": entry(
        "if", only=[LIT], then=[write("lamp", OFF), WAIT], else_=[write("spot")]
    ),
    "Wait until Lamp is on and the sun is down.": entry("wait_for", until=[LIT, DOWN]),
    "Wait up to 5 minutes until Remote is pressed (single) or it is 07:00, and stop if the time "
    "runs out.": entry(
        "wait_for", any=[PRESS, entry("time", at="7:00")], seconds=300, onTimeout="stop"
    ),
    "Repeat 3 times: toggle Lamp, then wait 1 second.": entry(
        "repeat", times=3, do=[write("lamp", {"light.on": "toggle"}), WAIT]
    ),
    "Repeat while Lamp is on: wait 1 second.": entry("repeat", while_=[LIT], do=[WAIT]),
    "For each of 10 and “full”: wait 1 second.": entry("repeat", each=[10, "full"], do=[WAIT]),
    "At the same time: turn on Lamp; wait 1 second.": entry(
        "parallel", branches=[{"do": [write("lamp")]}, {"do": [WAIT]}]
    ),
    "Let level be {{ 2 * 3 }} and who be “me”.": entry(
        "let", values={"level": t("{{ 2 * 3 }}"), "who": "me"}
    ),
    "Stop.": entry("stop"),
    "Stop, and fail the run: “No water”.": entry("stop", text="No water", fail=True),
    "Remember the state of Lamp and Spot.": entry("remember", thingIds=["lamp", "spot"]),
    "Remember the state of everything in Hall as “film”.": entry(
        "remember", roomId="hall", name="film"
    ),
    "Restore what was remembered over 2 seconds.": entry("restore", transitionSeconds=2),
    "Turn on Lamp with brightness {{ level }} over {{ fade }} seconds.": write(
        "lamp",
        {"light.on": True, "light.brightness": t("{{ level }}")},
        transitionSeconds=t("{{ fade }}"),
    ),
    "Set Lamp to on or off by {{ dark }}.": write("lamp", {"light.on": t("{{ dark }}")}),
    "Set Mode to “away”.": write("mode", {"variable.value": "away"}),
    "Turn on Guests.": write("guests", {"variable.value": True}),
    "Raise Count by 1.": write("count", {"variable.value": {"by": 1}}),
    "Notify 1 member with high priority, under the title “Door”, replacing any tagged “door”: "
    "“Open for {{ n }} s”.": entry(
        "notify", text=t("Open for {{ n }} s"), title="Door", recipients=["usr_a"],
        priority="high", tag="door",
    ),
    "Clear the notification tagged “door”.": entry("notify", tag="door", clear=True),
    "Call vacuum.start in Home Assistant.": entry("call", action="vacuum.start"),
    "Publish a retained MQTT message on home/mode.": entry(
        "publish", topic="home/mode", retain=True
    ),
    "Send a GET request to example.org.": entry("http", method="get", url="https://example.org"),
}  # fmt: skip


@pytest.mark.parametrize(
    ("part", "table"), [("when", TRIGGERS), ("only", CONDITIONS), ("do", STEPS)]
)
def test_each_entry_reads_as_a_plain_sentence(part, table):
    found = [
        getattr(said(**{part: [it]}) if part != "do" else said(it), part)[0]
        for it in table.values()
    ]
    assert found == list(table)


def test_an_entry_inside_another_has_a_sentence_under_its_path():
    waiting = entry("wait_for", any=[PRESS])
    branches = entry("parallel", branches=[{"do": [waiting]}, {"do": [WAIT]}])
    step = entry("if", only=[of("not", state("pad", "switch.on", True))], then=[branches])
    assert said(step, only=[of("any", DOWN)]).inside == {
        "only[0].of[0]": "The sun is down.",
        "do[0].only[0]": "iPad is off.",
        "do[0].only[0].of[0]": "iPad is on.",
        "do[0].then[0]": "At the same time: wait until Remote is pressed (single); wait 1 second.",
        "do[0].then[0].branches[0].do[0]": "Wait until Remote is pressed (single).",
        "do[0].then[0].branches[0].do[0].any[0]": "When Remote is pressed (single).",
        "do[0].then[0].branches[1].do[0]": "Wait 1 second.",
    }


def test_the_sentence_of_a_step_that_holds_others_stays_short_however_much_it_holds():
    long = entry("template", template="{{ " + "a.on or " * 200 + "a.on }}")
    steps = [write("lamp")] * 20 + [entry("notify", text="x" * 1000)]
    for _ in range(11):
        steps = [entry("if", only=[long] * 10, then=steps, else_=[WAIT] * 9)]
    description = said(*steps)
    composites = [it for it in (*description.do, *description.inside.values()) if it[:3] == "If "]
    assert len(composites) == 11
    assert max(map(len, composites)) < 250
    assert composites[-1].startswith("If 10 conditions hold, turn on Lamp, then turn on Lamp, ")
    assert "then do 17 more steps; otherwise" in composites[-1]


@pytest.mark.parametrize(
    "step",
    [
        entry("http", url="https://me:SECRET@example.org/SECRET?key=SECRET#SECRET"),
        entry("http", url=t("https://example.org/{{ 'SECRET' }}/a@SECRET")),
        entry("http", url="https://example.org", headers={"SECRET": "SECRET"}),
        entry("http", url="https://example.org", query={"SECRET": "SECRET"}, body="SECRET"),
        entry("call", action="notify.send", data={"SECRET": "SECRET"}),
        entry("publish", topic="a/b", payload="SECRET"),
    ],
)
def test_no_sentence_holds_what_may_be_a_secret(step):
    description = said(step, entry("repeat", times=2, do=[step]))
    assert "secret" not in description.model_dump_json().lower()
