"""The status rules, against timed cases and against a clock that jumps."""

import math
import random
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from ruamel.yaml import YAML

from hearthbeat_ingest.core import evidence
from hearthbeat_ingest.core.evidence import DeviceEvidence
from hearthbeat_ingest.core.explanation import explain
from hearthbeat_ingest.core.gaps import (
    ListeningRecord,
    Span,
    clock_setback,
    gaps_between,
    joined,
    mass_disconnects,
    when_elapsed,
)
from hearthbeat_ingest.core.kinds import StatusRule
from hearthbeat_ingest.core.status import Status, StatusSubject, after_setback, away_since, judge

CASES = YAML(typ="safe").load(Path(__file__).with_name("device-status.yaml"))
T0 = 1_800_000_000  # 15 January 2027, 08:00 UTC


def facts_of(case):
    """Give each event as (stamp, arrival, evidence), with the roll call that follows a goodbye."""
    events = [line.split() for line in case.get("events", [])]
    starts = {words[2]: T0 + float(words[0]) for words in events if words[1] == "connect"}
    for words in events:
        at = T0 + float(words[0])
        arrives = T0 + float(words[-1][1:]) if words[-1].startswith("@") else at
        match words[1:]:
            case [*_, "lost"]:
                continue
            case ["connect", *_]:
                fact = evidence.session(at)
            case ["disconnect", name, "closed" | "keepalive", *_]:
                fact = evidence.session(starts[name], goodbye_at=at)
            case ["disconnect", name, *_]:
                fact = evidence.session(starts[name])
            case ["online" | "offline" as word, *_]:
                fact = evidence.availability(at, online=word == "online")
            case ["message", *_]:
                fact = evidence.message(at)
            case ["rollcall"]:
                fact = DeviceEvidence(listed_at=at)
        yield at, arrives, fact
        if fact.closed_at or fact.said_offline:
            asked = max(at + 8, arrives)
            yield asked, asked, DeviceEvidence(asked_at=asked)


def answer(case, seconds, arrange):
    now = heard_to = T0 + seconds
    gaps = [Span(T0 + start, T0 + end) for start, end in case.get("gaps", [])]
    stalls = [Span(T0 + case["behind"][0], T0 + case["behind"][1])] if "behind" in case else []
    for stall in gaps + stalls:
        if stall.start <= now < stall.end:
            heard_to = stall.start
    facts = [fact for at, arrives, fact in facts_of(case) if at <= heard_to and arrives <= now]
    away = [
        Span(T0 + before[1], T0 + after[0] if after[0] <= seconds else math.inf)
        for before, after in pairwise(case.get("relay", []))
        if before[1] <= seconds
    ]
    rule = StatusRule[case.get("rule", "heartbeat").upper()]
    merged = reduce(DeviceEvidence.merge, arrange(facts), DeviceEvidence())
    subject = StatusSubject(merged, rule, rule.value.default.total_seconds(), away)
    verdict = judge(
        subject, ListeningRecord(heard_to, [gap for gap in gaps if gap.end <= now]), now
    )
    return f"{seconds} {verdict.status} {verdict.reason}"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_timed_case_gives_its_answers_in_any_order_and_with_repeats(case):
    chance = random.Random(case["name"])

    def jumbled(facts):
        repeated = [fact for fact in facts for _ in range(chance.randint(1, 3))]
        return chance.sample(repeated, len(repeated))

    for expected in case["expect"]:
        for arrange in [list, *[jumbled] * 20]:
            assert answer(case, int(expected.split()[0]), arrange) == expected


def device(*facts, grace=270):
    return StatusSubject(
        reduce(DeviceEvidence.merge, facts, DeviceEvidence()), StatusRule.HEARTBEAT, grace
    )


def verdict_at(subject, seconds):
    return judge(subject, ListeningRecord(T0 + seconds), T0 + seconds)


LEFT_AT_20 = (evidence.message(T0), evidence.session(T0, goodbye_at=T0 + 20))
ASKED_AT_22 = DeviceEvidence(asked_at=T0 + 22)


def test_a_goodbye_read_late_still_waits_for_the_brokers_word():
    assert verdict_at(device(*LEFT_AT_20), 60).status == "online"
    assert verdict_at(device(*LEFT_AT_20, DeviceEvidence(asked_at=T0 + 60)), 60).status == "offline"


def test_the_late_end_of_an_older_session_does_not_postpone_a_goodbye():
    older = evidence.session(T0 - 50, goodbye_at=T0 + 40)
    assert verdict_at(device(*LEFT_AT_20, ASKED_AT_22, older), 41).reason == "disconnected"


def test_a_status_never_passes_through_not_heard_from_while_the_ticks_keep_up():
    subject = device(evidence.message(T0))
    seen = {
        judge(subject, ListeningRecord(T0 + second - 4), T0 + second).status
        for second in range(260, 290)
    }
    assert seen == {"online", "offline"}


@pytest.mark.parametrize("seconds", [5, 25, 269])
def test_a_verdict_holds_exactly_until_the_time_that_it_names(seconds):
    for subject in device(evidence.message(T0)), device(*LEFT_AT_20, ASKED_AT_22):
        verdict = verdict_at(subject, seconds)
        if verdict.status == "online":
            until = verdict.holds_until - T0
            assert verdict_at(subject, until - 0.01).status == "online"
            assert verdict_at(subject, until).status == "offline"


@pytest.mark.parametrize("setback", [6, 100, 300, 86400])
@pytest.mark.parametrize("facts", [(evidence.message(T0),), (*LEFT_AT_20, ASKED_AT_22)])
def test_a_clock_put_back_never_revives_a_dead_device(facts, setback):
    subject = device(*facts)
    assert judge(subject, ListeningRecord(T0 + 280), T0 + 280 - setback).status == "offline"
    listening = ListeningRecord(T0 + 280 - setback)
    once = replace(subject, evidence=after_setback(subject, listening, setback, was_offline=True))
    assert verdict_at(once, 280 - setback).status == "offline"
    assert after_setback(once, listening, setback, was_offline=True) == once.evidence


def test_a_device_that_dies_after_a_setback_is_offline_within_one_grace():
    subject = device(evidence.message(T0 + 86400))
    moved = after_setback(subject, ListeningRecord(T0), 86400, was_offline=False)
    assert verdict_at(device(moved), 269).status == "online"
    assert verdict_at(device(moved), 270).status == "offline"


def test_a_relay_is_away_from_its_goodbye_or_from_its_last_word():
    assert away_since(device(evidence.message(T0)), T0 + 269) is None
    assert away_since(device(evidence.message(T0)), T0 + 270) == T0
    assert away_since(device(*LEFT_AT_20), T0 + 21) == T0 + 20


def test_only_more_than_five_seconds_between_ticks_is_a_gap_or_a_setback():
    assert gaps_between([0, 1, 6, 12, 13]) == [(6, 12)]
    assert clock_setback([100, 96, 97]) == 0
    assert clock_setback([100, 40, 41]) == 60


@pytest.mark.parametrize(
    ("count", "over_seconds", "connected", "is_mass"),
    [
        (100, 1, 100, False),
        (101, 10, 101, True),
        (101, 11, 101, False),
        (200, 1, 2000, False),
        (201, 1, 2000, True),
    ],
)
def test_a_mass_disconnect_is_over_a_hundred_and_over_a_tenth(
    count, over_seconds, connected, is_mass
):
    times = [index * over_seconds / (count - 1) for index in range(count)]
    assert mass_disconnects(times, connected) == ([(0, over_seconds)] if is_mass else [])


def test_silence_between_gaps_agrees_with_counting_second_by_second():
    chance = random.Random(7)
    for _ in range(300):
        starts = chance.sample(range(100), chance.randint(0, 6))
        spans = [Span(start, start + chance.randint(1, 20)) for start in starts]
        start = chance.randrange(120)
        free = [t for t in range(start, 400) if not any(s.start <= t < s.end for s in spans)]
        assert when_elapsed(joined(spans), start, 30) == free[29] + 1


def test_an_explanation_uses_the_homes_zone_and_names_another_day():
    subject, tokyo = device(*LEFT_AT_20, ASKED_AT_22), ZoneInfo("Asia/Tokyo")
    verdict = verdict_at(subject, 30)
    assert verdict.status is Status.OFFLINE
    today = "Offline since 17:00: its connection ended. Last seen 17:00."
    assert explain(verdict, subject, tokyo, T0 + 30) == today
    assert "Last seen 15 Jan, 17:00." in explain(verdict, subject, tokyo, T0 + 8 * 3600)
