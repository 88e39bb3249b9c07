"""A quick batch of seeds, and proof that each check can fail."""

import inspect
import sys
import textwrap
from collections import Counter

import pytest

from hearthbeat_hub.core.direct import Direct
from hearthbeat_hub.core.evidence import Evidence
from hearthbeat_hub.core.execution import Execution
from hearthbeat_hub.core.installer import Installer
from hearthbeat_hub.core.locks import Locks
from hearthbeat_hub.core.offers import Offers
from hearthbeat_hub.core.outbox import Outbox
from hearthbeat_hub.core.watches import Watches
from hearthbeat_routines.core import admission
from tests.simulation.__main__ import play_batch, report
from tests.simulation.checks import Check, Violation
from tests.simulation.scenario import play

# Each is the check that it breaks, a method, a piece of its source, and what to put in its place.
BUGS = {
    "a repeated command is obeyed": (
        Check.REPEAT, Direct._command, "if command.id in self._answers:", "if False:",
    ),
    "a sensor's edge is not flushed": (Check.REPEAT, Watches._fire, "turn.durable = True", "pass"),
    "a jam counts as rest": (
        Check.REPEAT, Locks.is_at_rest, "address in self._at_rest",
        "address in self._at_rest or self.is_jammed(address)",
    ),
    "a restart ends a wait": (
        Check.BARRIER, Execution.resume, "run.wait_until, self._wake", "turn.now, self._wake",
    ),
    "any result opens a barrier": (
        Check.BARRIER, Execution._is_held, "barrier.kind is not Kind.AWAIT", "False",
    ),
    "an accepted offer is not saved": (
        Check.TWICE, Offers._promise, 'self._turn.save(f"offer/{run_id}", answer)', "pass",
    ),
    "the checksum is not compared": (
        Check.PARTIAL, Installer._install, " or checksum(data) != last.crc", "",
    ),
    "any report confirms": (
        Check.TRUTH, Evidence._weigh, "self._route.matches(check.address, name, wanted, reported)",
        "True",
    ),
    "a later write is not flushed": (
        Check.TRUTH, Execution._send, "self._outdate_the_disk()", "pass",
    ),
    "a result is kept only in memory": (
        Check.RESULT, Outbox.post, "self._turn.save(key, message)", "pass",
    ),
    "a stale report replaces a result": (
        Check.RESULT, admission._Turn._hear_report, "not (stale or lost)", "not lost",
    ),
}  # fmt: skip


def plant(monkeypatch, method, right, wrong):
    source = textwrap.dedent(inspect.getsource(method))
    assert source.count(right) == 1, f"{method.__qualname__} has changed, so plant the bug anew"
    module, defined = sys.modules[method.__module__], {}
    exec(source.replace(right, wrong), vars(module), defined)
    owner = getattr(module, method.__qualname__.partition(".")[0])
    monkeypatch.setattr(owner, method.__name__, defined[method.__name__])


def first_violation():
    for seed in range(2000):
        try:
            play(seed)
        except Violation as violation:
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
    expected = [f"faults: {fault}" for fault in faults]
    expected += [f"actions: {result}" for result in ("confirmed", "jammed", "failed")]
    expected += ["runs: succeeded", "runs: failed interrupted", "household: handovers"]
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
    check, *change = BUGS[bug]
    plant(monkeypatch, *change)
    seed, violation = first_violation()
    assert violation.check is check, f"seed {seed} {violation}"
    monkeypatch.undo()
    play(seed)


def test_a_failing_seed_is_named_with_the_way_to_replay_it(monkeypatch, capsys):
    plant(monkeypatch, *BUGS["any report confirms"][1:])
    seed, violation = first_violation()
    assert not report(map(play_batch, [range(seed + 1)]))
    assert (
        f"Seed {seed} {violation}\n  Replay it: make simulate SEED={seed}"
        in capsys.readouterr().out
    )
