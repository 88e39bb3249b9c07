"""Stores the past readings that a hub or a node sends from its journal (a "recount").

A recount changes no state, and so raises no alarm. `joined_at` is when the home got that hub or
node, and older readings are skipped.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from hearthbeat_liveness.core import report_readings
from hearthbeat_liveness.core.clock import SKEW
from hearthbeat_liveness.core.report_readings import Values
from hearthbeat_liveness.core.spans import date_of
from hearthbeat_liveness.core.thing import HUB, hub_route_id
from hearthbeat_liveness.store import route_spans
from hearthbeat_liveness.store.drafts import RouteDraft
from hearthbeat_liveness.store.home import Home
from hearthbeat_liveness.store.route_spans import SpanKind
from hearthbeat_model.thing_messages import Recount

# A backup may lack what had been waiting in the broker, or on a hub, for this long.
RESTORE_MARGIN = timedelta(minutes=10)


def note(
    draft: RouteDraft, address: str, dated: Iterable[tuple[int, Values]], joined_at: datetime | None
) -> None:
    home, thing = draft.home, draft.things.get(address)
    if thing and not thing.traits.is_told_to_the_hub:
        home.noted += report_readings.of_journal(thing, dated, joined_at, home.now)


async def take(draft: RouteDraft, message: Recount, joined_at: datetime | None) -> None:
    home, of_the_hub = draft.home, draft.route == HUB
    for address, dated in message.readings.items():
        note(draft, address, dated, joined_at)
    for stretch in message.stretches:
        since, until = date_of(stretch.since * 1000), date_of(stretch.until * 1000)
        since, until = max(since, joined_at or since), min(until, home.now + SKEW)
        if since < until:
            await route_spans.add(home, draft.route, SpanKind.RECOUNTED, since, until)
            for name in stretch.routes_down:
                route = (of_the_hub and hub_route_id(name)) or draft.route
                await route_spans.add(home, route, SpanKind.DOWN, since, until)
    taken_on = of_the_hub and message.asked_since
    if taken_on and (asked := await wanted_since(home)) and taken_on <= asked:
        await home.update(recount_since=None)


async def wanted_since(home: Home) -> datetime | None:
    """After a restore, the time from which readings that the hub already sent may be missing."""
    if home.row.recount_since is None:
        return None
    return await route_spans.away_since(home, home.row.recount_since - RESTORE_MARGIN)
