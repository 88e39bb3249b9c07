"""All that the process for a rehearsal is given."""

from collections.abc import Callable, Mapping
from pathlib import Path

from hearthbeat_hub.core.hub import Hub
from hearthbeat_hub.core.observation.present_state import PresentState
from hearthbeat_model.document import Message
from hearthbeat_model.rehearsal_messages import Rehearse


class Job(Message):
    asked: Rehearse
    present: PresentState
    journal: str
    """The journal's folder."""
    intervals: dict[str, str]
    """The hub's records of the saved routine's `every` triggers."""


def job_of(
    asked: Rehearse, hub: Hub, journal: Path, load: Callable[[str, int], Mapping[str, bytes]]
) -> Job:
    """The journal must just have been written."""
    intervals = load(f"interval/{asked.routine_id}/", 100)
    return Job(
        asked=asked,
        present=hub.present(asked.addresses),
        journal=str(journal),
        intervals={key: record.decode() for key, record in intervals.items()},
    )
