"""Runs a job, and splits its answer into parts that are small enough for the broker."""

from collections.abc import Callable

from hearthbeat_hub.rehearsal.job import Job
from hearthbeat_hub.rehearsal.replay import rehearse
from hearthbeat_model.rehearsal_messages import Played, Rehearsed
from hearthbeat_model.template_engine import Renderer

# One run may be larger, and then has a part to itself.
PART_BYTES = 64 * 1024


def answer(job: Job, render: Renderer, out_of_time: Callable[[], bool]) -> list[Rehearsed]:
    outcome = rehearse(job, render, out_of_time)
    shares: list[list[Played]] = []
    room = 0
    for played in outcome.played:
        if (size := len(played.encode())) > room:
            shares.append([])
            room = PART_BYTES
        shares[-1].append(played)
        room -= size
    id, parts = job.asked.id, len(shares) + 1
    return [
        *(Rehearsed(id=id, part=n, parts=parts, runs=tuple(it)) for n, it in enumerate(shares)),
        Rehearsed(id=id, part=parts - 1, parts=parts, findings=outcome.findings),
    ]
