"""Computed values, remembered states, and the steps that tell or reach out."""

import pytest

from hearthbeat_hub.outward import ActionRequest, HttpRequest, PublishRequest
from hearthbeat_hub.route import Pressed
from hearthbeat_model.run import ActionResult
from hearthbeat_model.run_messages import EffectRequest, Notice, RunReport
from hearthbeat_model.template_checks import BUILT_IN
from tests.hub.language import computed, dim, home, let, levels, tell, told
from tests.hub.rig import OFF, ON, PRESS, Rig, T, reasons, results, routine, wait, write

LAMP = ["light.on", "light.brightness", "light.colorTemp"]
RESTORE = {"k": "restore", "name": "before"}


def remember(*names, fields=LAMP):
    return {"k": "remember", "name": "before", "w": [[[T[it] for it in names], fields]]}


@pytest.mark.parametrize(
    ("expression", "sent", "reason"),
    [
        ("heating.target + 1.5", [21.5], None),
        ("'22'", [22], None),
        ("heating.target + 11", [], "invalid_value"),
        ("1e308 * 10", [], "template_failed"),
        ("'warm'", [], "invalid_value"),
        ("true", [], "invalid_value"),
        ("[20]", [], "invalid_value"),
        ("20 if window.open else 18", [], "value_unknown"),
    ],
)
def test_a_computed_value_is_held_to_the_thing_s_own_range(expression, sent, reason):
    rig = home(write("thermostat", {"thermostat.target": computed(expression)}), dim(10))
    run = rig.result()
    assert [it["occupied_heating_setpoint"] for it in rig.sent("thermostat")] == sent
    assert (reasons(run), bool(run.steps[0].actions[0].detail)) == ([reason, None], bool(reason))


def test_a_computed_level_is_rounded_and_history_has_what_was_read_and_sent():
    run = home(dim("porch.brightness / 3")).result()
    assert run.steps[0].actions[0].set == {"light.brightness": 17}
    assert [(it.name, it.value) for it in run.trace[0].seen] == [("porch.brightness", 50)]


def test_a_value_that_fails_keeps_a_barrier_shut():
    rig = home(dim("window.open", confirm=True), dim(10))
    assert (reasons(rig.result()), rig.sets) == (["value_unknown", "barrier_failed"], [])


@pytest.mark.parametrize("step", [wait(computed("window.open")), let(a=computed("window.open"))])
def test_a_missing_value_in_another_step_ends_the_run_after_the_writes_before_it(step):
    run = home(dim(10), step, dim(20, "hall/lamp")).result()
    assert (run.reason, results(run)) == ("value_unknown", ["confirmed", "not_started"])


def test_a_runaway_template_fails_its_own_run():
    endless = "{% for a in range(1000) %}{% for b in range(1000) %}{% endfor %}{% endfor %}1"
    rig = home(write("porch", {"light.brightness": {"template": endless}}), dim(20, "hall/lamp"))
    assert (rig.result().reason, rig.sets) == ("template_failed", [])


def test_a_run_with_many_templates_lets_a_press_through_and_still_merges_its_writes():
    lets = [let(a=computed(n)) for n in range(200)]
    other = routine(write("plug", {"switch.on": True}), id="other", when=[PRESS])
    rig = home(dim(10), *lets, dim(20), others=[other])
    rig.offer()
    rig.tell(Pressed(rig.house.devices["remote"].ieee, "single"))
    rig.run(1)
    assert ([name for _, name, _ in rig.sets], levels(rig)) == (["plug", "porch"], [20])


def test_values_cannot_grow_without_bound():
    many = {f"v{n}": computed("'x' * 9000") for n in range(20)}
    assert home(let(**many)).result().reason == "invalid_value"


def test_a_template_reads_every_part_of_the_time_and_the_sun_in_the_home_s_zone():
    parts = [f"{{{{ {name}.{part} }}}}" for name in ("now", "sun") for part in BUILT_IN[name]]
    text = "{{ now.weekday }} {{ now.date }} {{ now.time }} {{ sun.sunset }} {{ sun.up }}"
    rig = Rig(routine(tell(text), tell(" ".join(parts))), at="2027-07-04T23:30Z")
    assert rig.result().status == "succeeded"
    assert told(rig)[0] == "mon 2027-07-05 00:30 21:19 false"


def test_text_that_a_value_holds_is_never_worked_out():
    rig = home(let(a="{{ 1 + 1 }}"), tell("{{ a }}"), {"k": "notify", "text": "{{ 2 + 2 }}"})
    rig.result()
    assert told(rig) == ["{{ 1 + 1 }}", "{{ 2 + 2 }}"]


def test_notices_with_a_tag_are_numbered_upwards_across_a_restart_and_a_step_of_the_clock():
    title = {"template": "Door\n{{ count.value }}"}
    rig = home(
        tell("Open", tag="door", title=title, to=["u"], priority="high"),
        tell("", tag="door", clear=True),
    )
    rig.result()
    rig.step_clock(-3600)
    rig.restart()
    rig.result()
    notices = list({notice.id: notice for notice in rig.of(Notice)}.values())
    numbers = [notice.number for notice in notices]
    assert (len(set(numbers)), numbers) == (4, sorted(numbers))
    first, second, *_ = notices
    assert (first.title, first.recipients, first.priority) == ("Door 0", ("u",), "high")
    assert (first.clear, second.clear) == (None, True)


def test_speech_and_music_take_computed_values():
    say = {"kind": "say", "text": {"template": "It is {{ heating.target }}"}}
    music = {"kind": "music", "action": "play", "volume": computed("heating.target * 1.51")}
    rig = home(*({"k": op["kind"], "t": [T["speaker"]], "op": op} for op in (say, music)))
    rig.effects = lambda _: {"result": "confirmed"}
    assert rig.result().status == "succeeded"
    said, played = (request.operation for request in rig.of(EffectRequest))
    assert (said.text, played.volume) == ("It is 20", 30)


def test_things_are_put_back_as_they_were_even_after_a_restart():
    flash = {"k": "room", "w": [[[T["porch"], T["hall/lamp"]], ON | {"light.brightness": 99}]]}
    rig = home(dim(30), remember("porch", "hall/lamp"), flash, wait(20), RESTORE)
    rig.offer()
    rig.run(10)
    rig.restart()
    rig.run(60)
    [run] = rig.runs()
    porch, dimmed, hall = (action.set for action in run.steps[-1].actions)
    assert (dimmed["light.brightness"], rig.sent("hall/lamp")[-1]) == (50, {"state": "OFF"})
    assert (porch["light.on"], porch["light.brightness"], hall) == (True, 30, OFF)
    assert (run.status, levels(rig)) == ("succeeded", [30, 99, 30])


def test_a_thing_whose_state_was_not_known_is_left_alone_and_a_lock_is_never_restored():
    rig = home(remember("window", "door", fields=["switch.on", "lock.locked"]), RESTORE)
    assert (reasons(rig.result()), rig.sets) == (["value_unknown"] * 2, [])


def test_values_are_escaped_for_where_they_go_and_history_keeps_no_request():
    odd = 'a/b?"c"'
    url = {"template": "https://user:hush@example.org/hook/{{ odd }}"}
    rig = home(
        let(odd=odd),
        {"k": "call", "action": "a.b", "data": {"x": [computed("odd")], "key": "hush"}},
        {
            "k": "publish",
            "topic": "t",
            "payload": {"template": '{% set it = odd %}{"x": "{{ it }}"}'},
        },
        {
            "k": "http",
            "method": "post",
            "url": url,
            "headers": {"Key": "hush"},
            "body": {"x": computed("odd")},
        },
    )
    run = rig.result()
    assert rig.requests == [
        ActionRequest("a.b", {"x": [odd], "key": "hush"}),
        PublishRequest("t", r'{"x": "a/b?\"c\""}', False),
        HttpRequest(
            "post",
            "https://user:hush@example.org/hook/a%2Fb%3F%22c%22",
            {"Key": "hush"},
            {},
            {"x": odd},
        ),
    ]
    assert (run.status, results(run)) == ("succeeded", ["accepted"] * 3)
    assert [step.actions[0].target for step in run.steps[1:]] == ["a.b", "t", "example.org"]
    assert not any(b"hush" in report.encode() for report in rig.of(RunReport))


@pytest.mark.parametrize(
    ("answer", "status"), [(None, "unconfirmed"), ({"result": ActionResult.FAILED}, "failed")]
)
def test_a_request_that_is_not_taken_is_made_once_and_the_routine_goes_on(answer, status):
    rig = home({"k": "publish", "topic": "t"}, dim(10))
    rig.outside = lambda _: answer
    run = rig.result()
    assert (run.status, results(run), len(rig.requests)) == (status, [status, "confirmed"], 1)


@pytest.mark.parametrize(
    ("expression", "given"), [("none", "nothing"), ("true", "true"), ("'dim'", "“dim”")]
)
def test_a_wrong_value_is_named_as_a_template_would_write_it(expression, given):
    [action] = home(dim(expression)).result().steps[0].actions
    assert action.detail.startswith(f"the template gave {given}, and must give")
