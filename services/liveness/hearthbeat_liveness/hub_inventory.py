"""A hub's inventory, which comes in parts and counts only once it is whole."""

from datetime import datetime

from sqlalchemy import select

from hearthbeat_chassis.database import insert
from hearthbeat_liveness import holding, news
from hearthbeat_liveness.core import route as health
from hearthbeat_liveness.core.clock import outranks
from hearthbeat_liveness.core.endpoint import HUB
from hearthbeat_liveness.core.inventory import from_hub
from hearthbeat_liveness.core.text import one_line
from hearthbeat_liveness.readings import recounts
from hearthbeat_liveness.salvage import NO_ADDRESS
from hearthbeat_liveness.store import routes
from hearthbeat_liveness.store.drafts import Draft
from hearthbeat_liveness.store.home import Home
from hearthbeat_liveness.tables import inventory_parts as parts
from hearthbeat_model.document import Message
from hearthbeat_model.thing_messages import Inventory, InventoryStored, Resync


async def take_part(draft: Draft, message: Inventory, at: datetime) -> list[Message]:
    """Returns the replies to the hub."""
    home = draft.home
    if outranks(home.row.inventory_at, at, home.now):
        return []  # Delivered late or again. If the hub still means it, it sends it anew.
    whole = await _assemble(home, message, at)
    if not whole:
        return []
    async with draft.in_database():
        return await _take_whole(home, whole, at)


async def _take_whole(home: Home, whole: list[Inventory], at: datetime) -> list[Message]:
    was_asked = home.row.resync_at is not None
    listings = [
        from_hub(thing, home.row.hub_id, part.features) for part in whole for thing in part.things
    ]
    usable = [listing for listing in listings if listing.address != NO_ADDRESS]
    result = await news.take_listings(home, HUB, usable)
    features = {home.row.hub_id: list(whole[0].features)}
    was_too_old = holding.hub_is_too_old(home)
    await home.update(inventory_at=at, resync_at=None, hub_features=features)
    if holding.hub_is_too_old(home) != was_too_old:
        await holding.check(home)
    left_out = [*result.turned_away, *(it.name for it in listings if it.address == NO_ADDRESS)]
    await routes.change(home, HUB, lambda known: health.leaving_out(known, left_out, home.now))
    # Reports of the newcomers may have come first, and been dropped as unknown. Asked before it
    # hears that this inventory is stored, the hub need not send another.
    behind = result.joined or result.changed or was_asked
    since = await recounts.wanted_since(home)
    stored = InventoryStored(id=whole[0].id, keeps_readings=True, recount_since=since)
    return [*([Resync()] if behind else []), stored]


async def _assemble(home: Home, message: Inventory, at: datetime) -> list[Inventory]:
    """Keep this part, and return every part in order once all are here."""
    connection, own = home.connection, parts.c.property_id == home.id
    inventory_id = one_line(message.id)
    same = parts.c.inventory_id == inventory_id
    await connection.execute(parts.delete().where(own, ~same, parts.c.at < at))
    part = insert(connection, parts).values(
        property_id=home.id,
        inventory_id=inventory_id,
        part=min(message.part, message.parts),
        at=at,
        message=message.model_dump_json(),
    )
    await connection.execute(part.on_conflict_do_nothing())
    held = select(parts.c.part).where(own, same, parts.c.part < message.parts)
    if len((await connection.execute(held)).all()) < message.parts:
        return []
    texts = await connection.scalars(held.with_only_columns(parts.c.message).order_by(parts.c.part))
    whole = [Inventory.model_validate_json(text) for text in texts]
    await connection.execute(parts.delete().where(own, same))
    return whole
