"""Taking a snapshot's outbox into the live one."""

import sqlite3
from contextlib import closing
from pathlib import Path

from ...core.sqlite import connect

_COLUMNS = "route, operation_id, queued_at, due_at, sent_at, failures, reason, item"


def take_in(copy: Path, database: sqlite3.Connection) -> int:
    """Adds what is missing, and returns how many items. A server knows a repeated one by its id."""
    with closing(connect(copy, writable=False)) as source, database:
        known = {found for (found,) in database.execute("SELECT operation_id FROM items")}
        # A draft's chat cannot go on with it.
        rows = source.execute(f"SELECT {_COLUMNS}, replace(state, 'draft', 'queued') FROM items ORDER BY id")
        added = database.executemany(
            f"INSERT INTO items ({_COLUMNS}, state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (row for row in rows if row[1] not in known),
        ).rowcount
        others = "SELECT name, sql FROM sqlite_master WHERE name IN ('settled', 'handoffs')"
        for table, definition in source.execute(others).fetchall():
            database.execute(definition.replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS", 1))
            for row in source.execute(f"SELECT * FROM {table}"):
                database.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    return added
