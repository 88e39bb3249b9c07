"""Rehearsing on a rig's journal, in the test's own process."""

from datetime import UTC, datetime

from hearthbeat_hub.core.hub import Signal
from hearthbeat_hub.rehearsal.job import Job, job_of
from hearthbeat_hub.rehearsal.reply_parts import answer
from hearthbeat_model import template_engine
from hearthbeat_model.installed import InstalledSet, numbers_of
from hearthbeat_model.rehearsal_messages import Rehearse
from tests.hub.rig import chunks_of


def job(rig, routine, start, end, *nested, **parts):
    """`start` and `end` are dates, or seconds from now."""
    start, end = (it if isinstance(it, datetime) else rig.date(it) for it in (start, end))
    text = "".join(chunk.text for chunk in chunks_of(rig.house, [*nested, routine], **parts))
    home = InstalledSet.model_validate_json(text)
    used = {home.things[number].address for it in home.routines for number in numbers_of(it)}
    addresses = sorted(filter(None, used))
    asked = Rehearse(
        id="one", routine_id=routine["id"], set=text, addresses=addresses, start=start, end=end
    )
    rig.tell(Signal.WRITE_JOURNAL)
    return Job.model_validate_json(job_of(asked, rig.hub, rig.journal, rig.load).encode())


def rehearse(*given, out_of_time=lambda: False, **parts):
    """Its runs, and its findings."""
    said = answer(job(*given, **parts), template_engine.render, out_of_time)
    return [played.run for part in said for played in part.runs], said[-1].findings


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)
