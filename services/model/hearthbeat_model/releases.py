"""What a hub is told once it has been released from its home for resale."""

from typing import Literal

from hearthbeat_model.document import Message

# In a hub's heartbeat: the `release` of the last `Forget` that it carried out, or 0.
FORGOTTEN = "forgotten"


class Forget(Message):
    """Erase all that the hub has stored, unless it has done so for this release or a later one."""

    type: Literal["forget"] = "forget"
    release: int
    """When the hub was released, in milliseconds since 1970."""
