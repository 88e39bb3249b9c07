"""A shadow run in words and in numbers."""

from collections import Counter
from collections.abc import Iterator
from typing import assert_never

from hearthbeat_model.run import Action, Agreement, Run
from hearthbeat_routines.core.description.prose import listed

_VERDICTS = {
    Agreement.DIFFERED: "Did not happen",
    Agreement.AGREED: "Happened anyway",
    Agreement.UNKNOWN: "Cannot be told",
    Agreement.WATCHING: "Still being watched",
}


def summary(run: Run) -> str:
    said = ["In shadow. Nothing was sent."]
    for agreement, verdict in _VERDICTS.items():
        names = (it.thing_name or "a thing" for it in _actions(run) if it.agreement is agreement)
        if which := dict.fromkeys(names):
            said.append(f"{verdict}: {listed(which)}.")
    return " ".join(said)


def of_action(action: Action) -> str:
    name = action.thing_name or "The thing"
    match action.agreement:
        case None:
            return "It was not sent, and there is no state to compare."
        case Agreement.WATCHING:
            return f"It was not sent. The hub is watching whether {name} gets there anyway."
        case Agreement.AGREED:
            return f"It was not sent, and {name} was in that state anyway."
        case Agreement.DIFFERED:
            return f"It was not sent, and {name} did not get to that state."
        case Agreement.UNKNOWN:
            return f"It was not sent, and the hub could not tell how {name} stood."
        case _:
            assert_never(action.agreement)


def gained(before: Run | None, after: Run) -> dict[str, int]:
    """What a report adds to its routine's tally. A repeat adds nothing."""
    counts = Counter(it.agreement for it in _actions(after))
    counts.subtract(it.agreement for it in (_actions(before) if before else ()))
    return {it.value: n for it, n in counts.items() if n and it and it is not Agreement.WATCHING}


def _actions(run: Run) -> Iterator[Action]:
    return (action for step in run.steps for action in step.actions)
