"""A quick batch of seeds, and proof that each check can fail."""

import inspect
import sys
import textwrap
from collections import Counter

import pytest

from hearthbeat_hub.core import pump
from hearthbeat_hub.core.clocks.clock import Clock
from hearthbeat_hub.core.clocks.platform_clock import PlatformClock
from hearthbeat_hub.core.delivery.confirmer import Confirmer
from hearthbeat_hub.core.delivery.write_queues import WriteQueues
from hearthbeat_hub.core.evaluation.conditions import _Evaluation
from hearthbeat_hub.core.hub import Hub
from hearthbeat_hub.core.observation.locks import Locks
from hearthbeat_hub.core.observation.things import Things
from hearthbeat_hub.core.platform.direct_requests import DirectRequests
from hearthbeat_hub.core.platform.installer import Installer
from hearthbeat_hub.core.platform.offers import Offers
from hearthbeat_hub.core.platform.outbox import Outbox
from hearthbeat_hub.core.platform.thing_reporter import ThingReporter
from hearthbeat_hub.core.route_events import RouteEventDispatcher
from hearthbeat_hub.core.runs.execution import Execution
from hearthbeat_hub.core.runs.runner import Runner
from hearthbeat_hub.core.runs.sender import Sender
from hearthbeat_hub.core.runs.steps import control_steps
from hearthbeat_hub.core.runs.strand import Strand
from hearthbeat_hub.core.runs.waiter import Waiter
from hearthbeat_hub.core.triggers.triggers import Triggers
from hearthbeat_hub.core.triggers.watches import Watches
from hearthbeat_routines.core import admission
from tests.simulation.__main__ import play_batch, report
from tests.simulation.checks import Check, Violation
from tests.simulation.scenario import play

# Each bug gives the check that must catch it and the events that show it soonest; then a function,
# a piece of its source, and what to put in its place.
BUGS = {
    "a repeated command is obeyed": (
        Check.REPEAT, "command",
        DirectRequests._command, "if command.id in self._answers:", "if False:",
    ),
    "a sensor's edge is not flushed": (
        Check.REPEAT, "move_the_window light_the_hubs_fuse",
        Watches._fire, "turn.durable = True", "pass",
    ),
    "a jam counts as rest": (
        Check.REPEAT, "command start_by_hand",
        Locks.is_at_rest, "address in self._at_rest",
        "address in self._at_rest or self.is_jammed(address)",
    ),
    "a restart ends a wait": (
        Check.BARRIER, "start_by_hand kill_the_hub",
        Waiter._set_timer, "(self, wait.until,", "(self, turn.now,",
    ),
    "any result opens a barrier": (
        Check.BARRIER, "start_by_hand upset_a_device",
        Strand._is_held, "if self._gates and", "if False and",
    ),
    "a run goes on when one of its branches has ended": (
        Check.BARRIER, "start_by_hand",
        Strand._join, "if not all(", "if not any(",
    ),
    "a loop drops its last pass": (
        Check.BRANCH, "start_by_hand",
        control_steps.repeat, "loop.number > loop.times", "loop.number >= loop.times",
    ),
    "not is taken for any": (
        Check.BRANCH, "start_by_hand move_the_window",
        _Evaluation._group, 'return group.k == "any"', 'return group.k != "all"',
    ),
    "a restart leaves the old run going": (
        Check.OVERLAP, "start_by_hand",
        Runner._begin, 'other.stop(RunStatus.CANCELLED, "restarted")', "pass",
    ),
    "an accepted offer is not saved": (
        Check.TWICE, "start_by_hand light_the_hubs_fuse",
        Offers._promise, 'self._turn.save(f"offer/{run_id}", answer)', "pass",
    ),
    "the checksum is not compared": (
        Check.PARTIAL, "edit",
        Installer._install, " or checksum(data) != last.crc", "",
    ),
    "any report confirms": (
        Check.TRUTH, "command upset_a_device",
        Confirmer._weigh,
        "self._routes.to(check.address).matches(check.address, name, wanted, reported)",
        "True",
    ),
    "a later write is not flushed": (
        Check.TRUTH, "start_by_hand light_the_hubs_fuse",
        Sender._write, "execution.outdate_the_disk()", "pass",
    ),
    "a press is never flushed": (
        Check.RESULT, "press light_the_hubs_fuse",
        Sender._write, "execution.owes_flush = not turn.durable", "pass",
    ),
    "a result is kept only in memory": (
        Check.RESULT, "start_by_hand light_the_hubs_fuse",
        Outbox.post, "self._turn.save(key, message)", "pass",
    ),
    "an alarm merges with its end": (
        Check.ALARM, "leak cut_a_link",
        ThingReporter._flush, "later or known.state.get(field) != value", "False",
    ),
    "an alarm is not flushed": (
        Check.ALARM, "leak cut_a_link kill_the_hub",
        Things.record, "False, True", "False, False",
    ),
    "a stale report replaces a result": (
        Check.RESULT, "start_by_hand",
        admission._Turn._hear_report, "not (stale or lost)", "not lost",
    ),
    "a report from before a stall confirms": (
        Check.TRUTH, "stall_a_report",
        RouteEventDispatcher.reported, "if not max_age:", "if True:",
    ),
    "an unlock waits for no round trip": (
        Check.LATE, "command stall_the_route",
        WriteQueues._route_is_flowing, "stage = job.stage\n",
        "job.cleared_until = self._turn.now + 2; return True\n",
    ),
    "an unlock leaves however long its save took": (
        Check.LATE, "stall_a_save",
        pump._make, "outside.now().monotonic > latest", "False",
    ),
    "a press from before a stall counts as new": (
        Check.LATE, "stall_the_hub",
        Triggers.pressed, "age=max_age", "age=0",
    ),
    "the time before a run starts is not lost": (
        Check.LATE, "stall_the_hub",
        Execution.start, "self._turn.now - run.occasion.due + run.occasion.age", "0",
    ),
    "the platform's time corrects nothing": (
        Check.CLOCK, "kill_the_hub step_a_clock",
        Clock.correct, "next(agreeing, (earliest + latest) / 2)", "self._system",
    ),
    "the calendar does not wait for the first echo": (
        Check.CLOCK, "kill_the_hub",
        PlatformClock._hold_the_calendar, "checking = True", "checking = False",
    ),
    "an id is forgotten once its result is stored": (
        Check.TWICE, "start_by_hand restore_a_backup",
        Hub._from_platform, "self._outbox.stored(message.run_id)",
        "self._outbox.stored(message.run_id); self._offers._answers.pop(message.run_id, None)",
    ),
    "a receipt settles nothing after a restore": (
        Check.RESULT, "press restore_a_backup",
        admission._Turn._hear_receipt, "entry.hub_id == input.hub_id", "False",
    ),
}  # fmt: skip


def plant(monkeypatch, method, right, wrong):
    source = textwrap.dedent(inspect.getsource(method))
    assert source.count(right) == 1, f"{method.__qualname__} has changed, so plant the bug anew"
    module, defined = sys.modules[method.__module__], {}
    exec(source.replace(right, wrong), vars(module), defined)
    class_name = method.__qualname__.rpartition(".")[0]
    owner = getattr(module, class_name) if class_name else module
    monkeypatch.setattr(owner, method.__name__, defined[method.__name__])


def first_violation(checks, events=()):
    for seed in range(2000):
        try:
            play(seed, only=events)
        except Violation as violation:
            if violation.check in checks:
                return seed, violation
    raise AssertionError("no seed caught the bug")


def test_a_quick_batch_passes_and_meets_every_kind_of_fault():
    tally = Counter()
    for seed in range(500):
        try:
            tally.update(play(seed))
        except Exception as error:
            error.add_note(f"Replay it: make simulate SEED={seed}")
            raise
    faults = ["messages dropped", "messages repeated", "messages held back", "chunks damaged"]
    faults += ["hubs killed", "hub power cuts", "platforms killed", "hub clock steps"]
    faults += [f"stalls of the {part}" for part in ("hub", "route", "link")]
    faults += ["stalls between a save and a send", "wrong clocks at boot", "platform restores"]
    expected = [f"faults: {fault}" for fault in faults]
    expected += [f"actions: {result}" for result in ("confirmed", "jammed", "failed")]
    expected += ["runs: succeeded", "runs: failed interrupted", "household: handovers"]
    expected += ["acts: unlocks", "runs: skipped missed", "runs: unconfirmed result_lost"]
    steps = ["if then", "if else", "repeat pass", "parallel", "let", "restore", "stop stopped"]
    steps += ["wait_for met", "wait_for timed_out", "call", "publish", "http"]
    expected += [f"steps: {step}" for step in steps]
    expected += ["runs: cancelled restarted", "runs: skipped already_running"]
    assert [what for what in expected if tally[what] < 10] == []


def test_a_seed_tells_the_same_story_every_time():
    stories = [], []
    for story in stories:
        play(7, story.append)
    assert stories[0] == stories[1] != []


def test_every_check_has_a_bug():
    assert {check for check, *_ in BUGS.values()} == set(Check)


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught_by_its_check(monkeypatch, bug):
    check, events, *change = BUGS[bug]
    plant(monkeypatch, *change)
    seed, _ = first_violation([check], events.split())
    monkeypatch.undo()
    play(seed, only=events.split())


def test_a_failing_seed_is_named_with_the_way_to_replay_it(monkeypatch, capsys):
    plant(monkeypatch, *BUGS["a result is kept only in memory"][2:])
    seed, violation = first_violation(list(Check))
    assert not report(map(play_batch, [range(seed + 1)]))
    assert (
        f"Seed {seed} {violation}\n  Replay it: make simulate SEED={seed}"
        in capsys.readouterr().out
    )
