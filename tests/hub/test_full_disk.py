"""What the hub says when its disk is full."""

import sqlite3
from contextlib import closing

import pytest

from hearthbeat_hub.store import Store, described


def test_a_full_disk_is_named_and_the_healthy_file_is_kept(tmp_path):
    with closing(Store(tmp_path, "hub1")) as store:
        store.save({"set": b"kept"}, durable=True)
        store._database.execute("PRAGMA max_page_count = 4")
        with pytest.raises(sqlite3.Error) as caught:
            store.save({"big": bytes(100_000)}, durable=True)
    said = described(caught.value, tmp_path)
    assert ("is full" in said, "Move it away" in said) == (True, False)
    with closing(Store(tmp_path, "hub1")) as store:
        assert store.load("set", 1) == {"set": b"kept"}
