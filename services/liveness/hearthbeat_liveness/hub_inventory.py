"""A hub's inventory, which comes in parts and counts only once it is whole."""

from datetime import datetime

from hearthbeat_liveness import own_things_sync, thing_updates
from hearthbeat_liveness.core import route as health
from hearthbeat_liveness.core.clock import outranks
from hearthbeat_liveness.core.inventory import from_hub
from hearthbeat_liveness.core.thing import HUB
from hearthbeat_liveness.hub_message_parser import NO_ADDRESS
from hearthbeat_liveness.readings import recounts
from hearthbeat_liveness.store import routes
from hearthbeat_liveness.store.drafts import RouteDraft
from hearthbeat_liveness.store.home import Home
from hearthbeat_liveness.store.inventory_parts import InventoryParts
from hearthbeat_liveness.tables import inventory_parts
from hearthbeat_model.document import Message
from hearthbeat_model.thing_messages import Inventory, InventoryStored, Resync


async def take_part(draft: RouteDraft, message: Inventory, at: datetime) -> list[Message]:
    """Returns the replies to the hub."""
    home = draft.home
    if outranks(home.row.inventory_at, at, home.now):
        return []  # Delivered late or again. If the hub still means it, it sends it anew.
    parts = InventoryParts(home.connection, inventory_parts.c.home_id, home.id, home.id)
    if not (whole := await parts.add(message, at)):
        return []
    await parts.clear()
    async with draft.in_database():
        return await _take_whole(home, whole, at)


async def _take_whole(home: Home, whole: list[Inventory], at: datetime) -> list[Message]:
    was_asked = home.row.resync_at is not None
    listings = [
        from_hub(thing, home.row.hub_id, part.features) for part in whole for thing in part.things
    ]
    usable = [listing for listing in listings if listing.address != NO_ADDRESS]
    result = await thing_updates.take_listings(home, HUB, usable)
    features = {home.row.hub_id: list(whole[0].features)}
    was_too_old = own_things_sync.hub_is_too_old(home)
    await home.update(inventory_at=at, resync_at=None, hub_features=features)
    if own_things_sync.hub_is_too_old(home) != was_too_old:
        await own_things_sync.check(home)
    left_out = [*result.turned_away, *(it.name for it in listings if it.address == NO_ADDRESS)]
    await routes.change(home, HUB, lambda known: health.leaving_out(known, left_out, home.now))
    # Reports of new things may have come first, and been dropped as unknown. The resync request
    # goes before the acknowledgement, so that the hub need not send another inventory.
    behind = result.joined or result.changed or was_asked
    since = await recounts.wanted_since(home)
    stored = InventoryStored(id=whole[0].id, keeps_readings=True, recount_since=since)
    return [*([Resync()] if behind else []), stored]
