"""The SQLite file that holds the outbox and what has been settled about each bank."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..core.disk import require_readable
from ..core.events import EventStream, Problem
from ..core.sqlite import connect

FILE_NAME = "hindsight.sqlite3"
UNWRITABLE = "hindsight_outbox_unwritable"
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS items (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    route TEXT NOT NULL,
    state TEXT NOT NULL,
    operation_id TEXT NOT NULL,
    queued_at REAL NOT NULL,
    due_at REAL NOT NULL,
    sent_at REAL NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    reason TEXT NOT NULL DEFAULT '',
    writer TEXT,
    item TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS items_due ON items (state, route, due_at, queued_at, failures);
CREATE UNIQUE INDEX IF NOT EXISTS items_writer ON items (writer) WHERE writer IS NOT NULL;
CREATE TABLE IF NOT EXISTS settled (
    topic TEXT NOT NULL,
    server TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (topic, server, name)
);
"""


def open_database(folder: Path, events: EventStream) -> sqlite3.Connection:
    """A file that SQLite cannot read is set aside, so that it does not stop every later turn."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / FILE_NAME
    for _ in range(2):  # SQLite reports a read that failed once as corruption.
        try:
            return _open(path)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
        require_readable(path)
    aside = f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-"
    for part in list(folder.glob(f"{FILE_NAME}*")):
        part.rename(part.with_name(aside + part.name))
    message = f"Items that it held were not sent. It is kept as {aside}{FILE_NAME}, and a new one is in use."
    events.emit(Problem("hindsight_outbox_damaged", "", "The Hindsight outbox was damaged", message, "error"))
    return _open(path)


def touch(database: sqlite3.Connection) -> None:
    """A write that changes nothing."""
    (version,) = database.execute("PRAGMA user_version").fetchone()
    database.execute(f"PRAGMA user_version = {version}")


def unwritable(error: BaseException) -> Problem:
    message = (
        f"The outbox cannot be written ({error}). Turns wait in RAM until it can, and a restart would lose "
        "them. Check the disk under usr."
    )
    return Problem(UNWRITABLE, "", "A Hindsight retain failed", message, "error")


@contextmanager
def contained(events: EventStream, where: str) -> Iterator[None]:
    """`events.contained`, except that a disk that refuses is no bug of ours."""
    with events.contained(where):
        try:
            yield
        except sqlite3.DatabaseError as error:
            events.emit(unwritable(error))


def _open(path: Path) -> sqlite3.Connection:
    path.touch(mode=0o600)
    database = connect(path, writable=True, setup=_SCHEMA)
    database.isolation_level = "DEFERRED"
    try:
        if database.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            damage = sqlite3.DatabaseError("the file fails SQLite's own check")
            damage.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise damage
    except sqlite3.Error:
        database.close()
        raise
    return database


class Settled:
    """Decisions about one topic that must outlive a restart, by server and name."""

    def __init__(self, database: sqlite3.Connection, topic: str) -> None:
        self._database, self._topic = database, topic
        rows = database.execute("SELECT server, name, value FROM settled WHERE topic = ?", (topic,))
        self.values: dict[tuple[str, str], str] = {(server, name): value for server, name, value in rows}

    def keep(self, server: str, name: str, value: str) -> None:
        with self._database:
            row = (self._topic, server, name, value)
            self._database.execute("INSERT OR REPLACE INTO settled VALUES (?, ?, ?, ?)", row)
        self.values[server, name] = value
