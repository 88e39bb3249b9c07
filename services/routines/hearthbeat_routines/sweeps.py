"""What the passing of time brings: sets to send again, offers to repeat, and runs to end."""

from datetime import timedelta

from opentelemetry import metrics

from hearthbeat_chassis import times
from hearthbeat_routines import installer
from hearthbeat_routines.core import admission, installation
from hearthbeat_routines.store import homes, run_ledger, runs
from hearthbeat_routines.store.locked_home import transaction
from hearthbeat_streams.runtime import Runtime

# No due time is set sooner than this, so a sweep always sees it in time to wake for it.
INTERVAL = min(installation.FIRST_RETRY, admission.REPEAT_PAUSE)
# Few homes are locked at once, since their hubs' messages wait meanwhile.
HOMES_AT_ONCE = 20
# The pause when other transactions have locked every home that is due.
HELD_PAUSE = timedelta(milliseconds=100)

_queue_depth = metrics.get_meter(__name__).create_gauge(
    "hearthbeat.runs.queued", description="Starts by hand that no hub has accepted yet."
)


async def sweep(runtime: Runtime) -> timedelta | None:
    """Tick some of the homes that are due, and say how soon the next one is."""
    now = times.now()
    async with runtime.database.read() as connection:
        next_run, queued = await runs.backlog(connection)
        next_install = await homes.next_due(connection)
    _queue_depth.set(queued)
    soonest = min(filter(None, (next_run, next_install)), default=None)
    if soonest is None or soonest > now:
        return soonest - now if soonest else None

    async with transaction(runtime) as current:
        held = await homes.hold_due(current.connection, now, HOMES_AT_ONCE)
        locked_homes, wanted = [current.home(row) for row in held], run_ledger.RunSelection()
        for row, locked in zip(held, locked_homes, strict=True):
            if row.due_at and row.due_at <= now:
                await installer.advance(locked, installation.Tick())
            wanted.add(locked, admission.Tick())
        ledger = run_ledger.Ledger(current.connection, wanted)
        await ledger.load(current.locked_homes)
        for locked in locked_homes:
            await ledger.advance(locked, admission.Tick())
        await ledger.save()
    return timedelta(0) if locked_homes else HELD_PAUSE
