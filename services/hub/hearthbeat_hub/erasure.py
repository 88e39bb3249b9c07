"""Erasing all that the hub has stored of a home that has released it.

The order is stored first and carried out before the hub next starts, so a power cut in between
leaves nothing half erased.
"""

import logging
import shutil

from hearthbeat_hub.journal import volumes
from hearthbeat_hub.store import FolderError, Store, described
from hearthbeat_model.releases import Forget

log = logging.getLogger(__name__)

_DONE = "forgetting/done"
_OWED = "forgetting/owed"


def last_done(store: Store) -> int:
    return int(store.load(_DONE, 1).get(_DONE, 0))


def take(store: Store, order: Forget) -> bool:
    """Store the platform's order to erase. Returns True if it is new, so the hub must stop."""
    if is_new := order.release > last_done(store):
        store.save({_OWED: b"%d" % order.release}, durable=True)
    return is_new


def is_owed(store: Store) -> bool:
    return bool(store.load(_OWED, 1))


def carry_out(store: Store, hub_id: str) -> None:
    """Erase everything, if an order is waiting."""
    if not (release := store.load(_OWED, 1).get(_OWED)):
        return
    try:
        if (journal := volumes.folder_of(store.folder, hub_id)).exists():
            shutil.rmtree(journal)
    except OSError as error:
        raise FolderError(described(error, store.folder)) from None
    store.replace_all({_DONE: release})
    log.info("This hub has left its home, and has erased its routines, results and journal.")
