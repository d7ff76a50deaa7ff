"""Restoring the outbox: a snapshot's or a Backup's is joined with the live one, and nothing is lost.

The host's Restore overwrites files in place, so the live one waits in a folder of its own meanwhile.
"""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from ...core.events import EventStream
from ...core.sqlite import connect
from ..database import FILE_NAME, open_database

HELD = "hindsight.held-"
_COLUMNS = "operation_id, writer, state, route, queued_at, due_at, sent_at, failures, reason, item"


def take_in(copy: Path, database: sqlite3.Connection) -> int:
    """Adds what a snapshot has and we lack, and returns how many items. A server knows a repeat by its id."""
    with closing(connect(copy, writable=False)) as source, database:
        known = {found for (found,) in database.execute("SELECT operation_id FROM items")}
        missing = [row for row in _items(source) if row[0] not in known]
        for operation, _, state, *rest in missing:  # A draft's chat cannot go on with it.
            _insert(database, (operation, None, state.replace("draft", "queued"), *rest))
        for table in ("settled", "handoffs"):
            _add_rows(source, database, table, "IGNORE")
    return len(missing)


def set_aside(folder: Path) -> None:
    """Close its connection first."""
    if parts := [*folder.glob(FILE_NAME), *folder.glob(f"{FILE_NAME}-*")]:
        (aside := folder / f"{HELD}{time.time_ns()}").mkdir()
        for part in parts:
            part.rename(aside / part.name)


def held(folder: Path) -> list[Path]:
    return sorted(path.parent for path in folder.glob(f"{HELD}*/{FILE_NAME}"))


def take_back(database: sqlite3.Connection, folder: Path, events: EventStream) -> None:
    """Doing it again after a kill adds nothing twice."""
    for aside in held(folder):
        with closing(open_database(aside, events)) as earlier, database:
            _add_items(earlier, database)
            _add_rows(earlier, database, "handoffs", "REPLACE")
            # These describe the server, so a restored server needs the restored ones.
            if not database.execute("SELECT 1 FROM settled").fetchone():
                _add_rows(earlier, database, "settled", "REPLACE")
        (folder / FILE_NAME).chmod(0o600)  # The host has made it with its umask.
        (aside / FILE_NAME).unlink()
        with suppress(OSError):  # A damaged file stays, as its notice says.
            aside.rmdir()


def _add_items(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    restored = dict(target.execute("SELECT operation_id, id FROM items"))
    for row in _items(source):
        target.execute("DELETE FROM items WHERE id = ?", (restored.get(row[0]),))
        # A writer has one draft, and the restored one may hold an earlier turn.
        target.execute("UPDATE items SET state = 'queued', writer = NULL WHERE writer = ?", (row[1],))
        _insert(target, row)


def _items(source: sqlite3.Connection) -> sqlite3.Cursor:
    return source.execute(f"SELECT {_COLUMNS} FROM items ORDER BY id")


def _insert(target: sqlite3.Connection, row: tuple[object, ...]) -> None:
    target.execute(f"INSERT INTO items ({_COLUMNS}) VALUES ({_marks(row)})", row)


def _add_rows(source: sqlite3.Connection, target: sqlite3.Connection, table: str, on_conflict: str) -> None:
    for (schema,) in source.execute("SELECT sql FROM sqlite_master WHERE name = ?", (table,)).fetchall():
        target.execute(schema.replace("CREATE TABLE", "CREATE TABLE IF NOT EXISTS", 1))
        for row in source.execute(f"SELECT * FROM {table}"):
            target.execute(f"INSERT OR {on_conflict} INTO {table} VALUES ({_marks(row)})", row)


def _marks(row: tuple[object, ...]) -> str:
    return ", ".join("?" * len(row))
