"""A routine's cloud effects. Each becomes one job, for a connector or for a node."""

from datetime import datetime
from typing import TYPE_CHECKING

from hearthbeat_liveness import tables
from hearthbeat_liveness.core import jobs as rules
from hearthbeat_liveness.core.jobs import AnyOperation, Job
from hearthbeat_liveness.core.thing import HUB
from hearthbeat_liveness.recipients import Recipients
from hearthbeat_liveness.store import jobs, things
from hearthbeat_liveness.store.home import Store
from hearthbeat_model.run import ActionResult

if TYPE_CHECKING:
    from hearthbeat.ingest.v1.ingest_pb2_grpc import IngestServiceAsyncStub


async def start(
    store: Store,
    ingest: "IngestServiceAsyncStub",
    home_id: str,
    effect_id: str,
    thing_id: str,
    operation: AnyOperation,
    deadline: datetime,
) -> None:
    """Start an effect. A known `effect_id` starts nothing, so a node gets each command once."""
    recipients = Recipients(store, ingest, home_id)
    async with store.read() as connection:
        found = await things.get(connection, thing_id)
    thing = found if found and found.home_id == home_id and found.route != HUB else None
    await recipients.find([thing] if thing else [])
    async with store.home(home_id) as home:
        if await jobs.of_home(home, tables.jobs.c.id == effect_id):
            return
        thing = thing and await things.get(home.connection, thing_id)
        job = Job(
            home_id=home.id,
            id=effect_id,
            address=thing.address if thing else "",
            thing_id=thing_id,
            route=thing.route if thing else HUB,
            operation=operation,
            created_at=home.now,
            deadline=deadline,
            waiter=None,
        )
        if thing:
            job = recipients.unless_refused(rules.admitted(job, thing, home.now))
        else:
            job = job.ending(ActionResult.FAILED, "missing_thing")
        await jobs.add(home, [job])
    await recipients.send([job])
