"""Stores a hub's `health` message. Each of a hub's several routes has its own health record."""

from collections import defaultdict
from datetime import datetime, timedelta
from functools import partial

from hearthbeat_liveness.core import route as health
from hearthbeat_liveness.core.clock import outranks
from hearthbeat_liveness.core.text import one_line
from hearthbeat_liveness.core.thing import HUB, hub_route_id
from hearthbeat_liveness.store import routes
from hearthbeat_liveness.store.drafts import RouteDraft
from hearthbeat_model.thing_messages import MOST_DETAIL, Health, HubTrouble


def trouble_of(said: HubTrouble, at: datetime, *, route_down: bool) -> health.Trouble:
    since = at - timedelta(milliseconds=said.age_ms)
    return health.Trouble(said.reason, since, route_down, one_line(said.detail, MOST_DETAIL))


async def take(draft: RouteDraft, message: Health, at: datetime) -> None:
    home = draft.home
    troubles: defaultdict[str, list[health.Trouble]] = defaultdict(list)
    for each in message.troubles:
        id = hub_route_id(each.route) if each.route_down else None
        troubles[id or HUB].append(trouble_of(each, at, route_down=each.route_down))
    known = {route.id: route for route in await routes.of_hub(home)}
    if HUB in known and outranks(known[HUB].admitted_at, at, home.now):
        return
    admit = partial(health.admitting, at=at, now=home.now)
    await draft.change_health(partial(admit, admitted=troubles[HUB]))
    if others := sorted({*known, *troubles} - {HUB}):
        async with draft.in_database():
            for id in others:
                await routes.change(home, id, partial(admit, admitted=troubles[id]))
            await routes.drop_healthy(home, [id for id in others if not troubles[id]])
