"""`delay`, `wait_template` and `wait_for_trigger`."""

from typing import Any

from hearthbeat_cli.importing.actions.services import branch
from hearthbeat_cli.importing.draft import Binding, EntryJson, RoutineDraft
from hearthbeat_cli.importing.durations import seconds_of, whole_seconds
from hearthbeat_cli.importing.faults import Unsupported
from hearthbeat_cli.importing.folder.contents import Config
from hearthbeat_cli.importing.helper_variables import is_true
from hearthbeat_cli.importing.logic import entries_of, holding
from hearthbeat_cli.importing.pauses import pause
from hearthbeat_cli.importing.templates.context import wait_object
from hearthbeat_cli.importing.templates.conversion import test_of
from hearthbeat_cli.importing.templates.operators import compared
from hearthbeat_cli.importing.templates.values import Const
from hearthbeat_cli.importing.triggers import triggers
from hearthbeat_cli.importing.triggers.states import note_the_clock
from hearthbeat_hub.core.runs.steps.control_steps import PASS_EVERY
from hearthbeat_model.routine import LONGEST_WAIT

_WAIT_KEYS = ("timeout", "continue_on_timeout")


def delay(draft: RoutineDraft, config: Any) -> list[EntryJson]:
    if (seconds := seconds_of(draft, config)) == Const(0):
        return []
    draft.progress.waits += 1
    if isinstance(seconds, Const) and seconds.value % 1 and 0 < seconds.value <= LONGEST_WAIT:
        if seconds.value < PASS_EVERY and "repeat" in draft.scope:
            draft.changed(f"The passes of a loop are at least {PASS_EVERY} s apart here.")
        return [pause(seconds.value)]
    whole = whole_seconds(draft, seconds, least=1)
    if isinstance(whole, int) and whole <= LONGEST_WAIT:
        return [{"kind": "wait", "seconds": whole}]
    # Only this step can wait for more than an hour.
    step = {"kind": "wait_for", "until": entries_of(False), "seconds": whole}
    return branch(holding(compared(draft, seconds, ">=", Const(1))), [step], [])


def wait_for_template(draft: RoutineDraft, config: Config) -> list[EntryJson]:
    draft.expect_only(config, "A wait_template", "wait_template", *_WAIT_KEYS)
    until = entries_of(holding(test_of(draft, config["wait_template"], lax=True)))
    until = until or [{"kind": "template", "template": "{{ true }}"}]
    note_the_clock(draft, until[0])
    step = _wait(draft, config, {"until": until})
    draft.scope["wait"] = Binding(wait_object(draft, []))
    return [step]


def wait_for_trigger(draft: RoutineDraft, config: Config) -> list[EntryJson]:
    draft.expect_only(config, "A wait_for_trigger", "wait_for_trigger", *_WAIT_KEYS)
    found = triggers(draft, config["wait_for_trigger"], of_a_wait=True)
    if found.guard is not True or found.variables:
        raise Unsupported("A trigger in wait_for_trigger needs a test that a wait cannot make.")
    step = _wait(
        draft, config, {"any": found.entries} if found.entries else {"until": entries_of(False)}
    )
    draft.scope["wait"] = Binding(wait_object(draft, found.sources))
    return [step]


def _wait(draft: RoutineDraft, config: Config, end: EntryJson) -> EntryJson:
    draft.progress.waits += 1
    step = {"kind": "wait_for", **end}
    if config.get("timeout") is None:
        draft.remark("A wait with no timeout gives up after 7 days, and the run ends there.")
        return step | {"onTimeout": "stop"}
    step["seconds"] = whole_seconds(draft, seconds_of(draft, config["timeout"]), least=1)
    if is_true(config.get("continue_on_timeout", True)):
        return step
    if draft.spelt_out:
        raise Unsupported("A script that is given values stops at a timeout.")
    return step | {"onTimeout": "stop"}
