"""What the platform answers to a hub's message once it has stored it."""

from datetime import datetime

from hearthbeat_model import run_messages as runs
from hearthbeat_model import thing_messages as things
from hearthbeat_model.clock_messages import Echo, EchoReply
from hearthbeat_model.document import Message


def acknowledgement(message: Message, now: datetime) -> runs.RunsDown | things.ThingsDown | None:
    match message:
        case Echo():
            return EchoReply(nonce=message.nonce, time=now)
        case runs.Receipt():
            return runs.ReceiptStored(version=message.version, crc=message.crc)
        case runs.RunReport():
            return runs.RunStored(run_id=message.run.id, sequence=message.sequence)
        case runs.Notice():
            return runs.NoticeStored(id=message.id)
        case things.Inventory() if message.part == message.parts - 1:
            return things.InventoryStored(id=message.id, keeps_readings=True)
        case things.Health():
            return things.HealthStored(id=message.id)
        case things.States():
            return things.StatesStored(id=message.id)
        case things.Recount():
            return things.RecountStored(id=message.id)
    return None
