"""A hub's or a node's answers: what they say of things, and how they end their jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from hearthbeat_liveness import thing_updates
from hearthbeat_liveness.core import recheck
from hearthbeat_liveness.core import route as health
from hearthbeat_liveness.core.evidence import KeepReadings, Report
from hearthbeat_liveness.core.inventory import MAX_MEMBERS
from hearthbeat_liveness.core.jobs import STILL_MOVING, UNANSWERED, Job, checked
from hearthbeat_liveness.core.text import one_line
from hearthbeat_liveness.core.thing import node_of
from hearthbeat_liveness.store import jobs
from hearthbeat_liveness.store.drafts import RouteDraft
from hearthbeat_liveness.store.home import Chore, Home
from hearthbeat_model.state import ReadOutcome, State
from hearthbeat_model.thing_messages import CommandAnswer, CommandAnswers, ReadAnswer, ThingsUp


@dataclass
class AnsweredJobs:
    """The jobs that one hub or node answers in a batch, by id and by their thing's address."""

    home: Home
    route: str
    dates_readings: bool
    """The sender sends its readings separately, so none is taken from its answers."""
    named: set[tuple[str, str]] = field(default_factory=set)
    jobs: dict[tuple[str, str], Job] = field(default_factory=dict)
    ended: list[Job] = field(default_factory=list)

    def find(self, job_id: str, address: str, kind: str) -> Job | None:
        job = self.jobs.get((job_id, address))
        return job if job and job.operation.kind == kind else None

    def end(self, job: Job, result: str, reason: str | None) -> None:
        ended = self.jobs[job.id, job.address] = job.ending(result, _reason(reason))
        self.ended.append(ended)


def answered(message: ThingsUp) -> list[tuple[str, str]]:
    """The job id and the address of each answer in a message."""
    match message:
        case ReadAnswer():
            job_id = one_line(message.id)
            return [(job_id, result.address) for result in message.results]
        case CommandAnswer():
            return [(one_line(message.id), message.address)]
        case CommandAnswers():
            return [(one_line(answer.id), answer.address) for answer in message.answers]
    return []


async def load_jobs(hubs: Sequence[AnsweredJobs]) -> None:
    if wanted := [(asked.home.id, *key) for asked in hubs for key in asked.named]:
        by_route = {(asked.home.id, asked.route): asked for asked in hubs}
        for job in await jobs.at_keys(hubs[0].home.connection, wanted):
            if asked := by_route.get((job.home_id, job.route)):
                asked.jobs[job.id, job.address] = job


async def finish_jobs(hubs: Sequence[AnsweredJobs]) -> None:
    await jobs.store_ends([(asked.home, job) for asked in hubs for job in asked.ended])


async def take_read(
    draft: RouteDraft, asked: AnsweredJobs, message: ReadAnswer, at: datetime
) -> None:
    job_id, results = one_line(message.id), {r.address: r for r in message.results}
    good = [result for result in message.results if result.outcome is ReadOutcome.STATE]
    reports = [
        _report(asked, r.address, r.state, asked.find(job_id, r.address, "read"), at) for r in good
    ]
    await thing_updates.weigh_reports(draft, reports)
    outcomes = {result.outcome: _reason(result.reason) for result in message.results}
    if ReadOutcome.NO_ANSWER in outcomes or "cannot_be_read" in outcomes.values():
        await draft.change_health(lambda known: health.working(known, at))
    elif ReadOutcome.PROVIDER_DOWN in outcomes and not good:
        reason = outcomes[ReadOutcome.PROVIDER_DOWN] or "provider_down"
        await draft.change_health(lambda known: health.refusing(known, reason, at))
    for address, result in results.items():
        if (job := asked.find(job_id, address, "read")) and not job.result:
            asked.end(job, result.outcome, result.reason)


async def take_command(
    draft: RouteDraft, asked: AnsweredJobs, message: CommandAnswer, at: datetime
) -> None:
    job = asked.find(one_line(message.id), message.address, "set")
    if message.state:
        await thing_updates.weigh_reports(
            draft, [_report(asked, message.address, message.state, job, at)]
        )
    if job is None:
        return
    thing = draft.things.get(job.address)
    if thing and node_of(job.route):
        message = checked(job, message, thing.traits)
    follow_up = recheck.suspected if message.reason in UNANSWERED else None
    if not job.result:
        members = [
            {"address": one_line(m.address), "result": m.result, "reason": _reason(m.reason) or ""}
            for m in (message.members or ())[:MAX_MEMBERS]
        ]
        asked.end(replace(job, members=members or None), message.result, message.reason)
        if message.reason == STILL_MOVING:
            follow_up = recheck.on_its_way
    if follow_up and thing:
        draft.change([follow_up(thing, draft.home.now)])
        draft.home.chores.add(Chore.RECHECK)


def _report(
    asked: AnsweredJobs, address: str, state: State, job: Job | None, at: datetime
) -> Report:
    """An answer as a report. A delayed or repeated answer is dated at its job's deadline."""
    keep = KeepReadings.NONE if asked.dates_readings else KeepReadings.CHANGES
    if job is None:
        return Report(address, state, at, keep=keep)
    age = max(at - job.deadline, timedelta())
    return Report(address, state, at, age, asked_at=job.created_at, keep=keep)


def _reason(given: str | None) -> str | None:
    return one_line(given or "") or None
