"""The parts of a hub's or a node's inventory, which counts only once all of them are here."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Column, select
from sqlalchemy.ext.asyncio import AsyncConnection

from hearthbeat_chassis.database import insert
from hearthbeat_liveness.core.text import one_line
from hearthbeat_model.thing_messages import Inventory


@dataclass(frozen=True)
class InventoryParts:
    connection: AsyncConnection
    owner: Column[str]
    """The column that says whose a part is, in `inventory_parts` or `node_parts`."""
    owner_id: str
    home_id: str | None

    async def add(self, message: Inventory, at: datetime) -> list[Inventory]:
        """Keep this part, and return every part in order once all are here."""
        table, own = self.owner.table, self.owner == self.owner_id
        inventory_id = one_line(message.id)
        earlier = (table.c.inventory_id != inventory_id, table.c.at < at)
        await self.connection.execute(table.delete().where(own, *earlier))
        key = {"inventory_id": inventory_id, "part": min(message.part, message.parts)}
        content = {"at": at, "message": message.model_dump_json()}
        whose = {"home_id": self.home_id, self.owner.key: self.owner_id}
        new = insert(self.connection, table).values({**whose, **key, **content})
        await self.connection.execute(
            new.on_conflict_do_update(index_elements=list(table.primary_key), set_=content)
        )
        return await self._whole(message)

    async def latest(self) -> list[Inventory]:
        """The newest inventory, if it is whole."""
        column = self.owner.table.c
        newest = select(column.message).where(self.owner == self.owner_id)
        text = await self.connection.scalar(newest.order_by(column.at.desc()).limit(1))
        return await self._whole(Inventory.model_validate_json(text)) if text else []

    async def clear(self) -> None:
        await self.connection.execute(self.owner.table.delete().where(self.owner == self.owner_id))

    async def _whole(self, one: Inventory) -> list[Inventory]:
        column = self.owner.table.c
        same = (self.owner == self.owner_id, column.inventory_id == one_line(one.id))
        held = select(column.part).where(*same, column.part < one.parts)
        if len((await self.connection.execute(held)).all()) < one.parts:
            return []
        texts = held.with_only_columns(column.message).order_by(column.part)
        return list(map(Inventory.model_validate_json, await self.connection.scalars(texts)))
