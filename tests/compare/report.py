"""What `make compare` prints."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

from tests.compare.effects import joined

LEAD_UP = 14


def finding(trial, zone):
    """The story up to the difference, with what each side did."""
    it = trial.finding
    story, difference = it.story, it.difference

    def line(at, who, what):
        clock = datetime.fromtimestamp(story.start + at, ZoneInfo(zone))
        return f"    {clock:%a %d %b %H:%M:%S}.{clock.microsecond // 100_000}  {who:14}  {what}"[
            :400
        ]

    end = max(each.at for each in (difference.theirs, difference.ours) if each) + 0.3
    events = [(move.at, 0, "story", _told(move.order)) for move in story.moves]
    for rank, (who, outcome) in enumerate((("Home Assistant", it.theirs), ("Hearthbeat", it.ours))):
        events += [(each.at, rank + 1, who, each) for each in joined(outcome.effects)]
    events = sorted((e for e in events if e[0] <= end), key=lambda e: (round(e[0], 2), e[1]))
    earlier, events = events[:-LEAD_UP], events[-LEAD_UP:]
    states = {name: state for name, (state, _) in story.states.items()}
    for move in story.moves[: sum(rank == 0 for _, rank, _, _ in earlier)]:
        if move.order[0] == "set" and move.order[2] is not None:
            states[move.order[1]] = move.order[2]
    outages = ", which has outages" * story.has_outages
    yield f"DIFFERS  {trial.name} ({trial.where}), story {story.number}{outages}"
    yield "    Last set by the story: " + ", ".join(f"{k}={v}" for k, v in states.items())[:600]
    yield from (line(at, who, what) for at, _, who, what in events)
    yield f"  Home Assistant: {difference.theirs or 'nothing'}"
    yield f"  Hearthbeat:     {difference.ours or 'nothing'}"
    for who, outcome in (("Home Assistant", it.theirs), ("Hearthbeat", it.ours)):
        if errors := list(dict.fromkeys(outcome.errors))[:3]:
            yield f"  In this story, on {who}'s side: {'; '.join(errors)}"


def _told(order):
    kind, subject, *rest = order
    parts = (it if isinstance(it, str) else json.dumps(it) for it in rest if it not in (None, {}))
    return " ".join([subject if kind == "set" else f"{kind} {subject}", *parts])


def unreached(trial):
    parts = (f"{owner} {path}" for owner, path in sorted(trial.unreached))
    return f"UNREACHED  {trial.name} ({trial.where}): {', '.join(parts)}"


def summary(trials, automations):
    played = [it for it in trials if not it.unplayed]
    differing = [it for it in played if it.finding]

    def share(parts):
        reached = sum(len(parts(it) & it.reached) for it in played)
        return f"{reached} of {sum(len(parts(it)) for it in played)}"

    yield (
        f"{automations} automations, {len(trials)} exact: {len(played) - len(differing)} agree, "
        f"{len(differing)} differ, {len(trials) - len(played)} not played."
    )
    if count := sum(bool(it.in_outage and not it.finding) for it in played):
        yield (
            f"Of those that agree, {count} do so only while their entities are available. "
            "ARGS=--outages shows how."
        )
    yield (
        f"{sum(it.stories for it in played)} stories compared {sum(it.actions for it in played)} "
        f"actions, and reached {share(lambda it: it.triggers)} triggers and "
        f"{share(lambda it: it.branches)} branches."
    )
