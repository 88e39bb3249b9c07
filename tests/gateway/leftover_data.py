"""Searching a platform's databases, files and broker for text that should be gone."""

import json
import sqlite3
import zlib
from contextlib import closing

SERVICES = ("gateway", "ingest", "liveness", "routines")


def in_tables(data, marks):
    """Each `service.table` that has a row with one of the marks."""
    found = set()
    for service in SERVICES:
        with closing(sqlite3.connect(f"file:{data}/{service}.db?mode=ro", uri=True)) as database:
            tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            for (table,) in tables.fetchall():
                rows = repr(database.execute(f'SELECT * FROM "{table}"').fetchall())
                if _has(rows.encode(), marks):
                    found.add(f"{service}.{table}")
    return found


def in_files(paths, marks):
    return {path.name for path in paths if path.is_file() and _has(_content(path), marks)}


def in_broker(data, marks):
    """The age limit in seconds, or 0 for none, of each stream whose files have a mark."""
    return {
        stream.name: json.loads((stream / "meta.inf").read_text())["max_age"] / 1e9
        for stream in data.glob("**/streams/*")
        if in_files(stream.glob("msgs/*.blk"), marks)
    }


def _content(path):
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return b""
    if path.suffix == ".gz":  # A journal's last volume has no end yet.
        return zlib.decompressobj(wbits=31).decompress(content)
    return content


def _has(content, marks):
    content = content.lower()
    return any(mark.lower().encode() in content for mark in marks)
