"""What the ledger knows about memories besides their history. It holds ids and times, and no text.

The tables are made by their first write, and a release that does not know them ignores them. The caller holds
the session's lock, and for a write its transaction.
"""

import sqlite3
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from ..records import to_bytes, to_text

_TABLES = {
    "recalled": "id BLOB PRIMARY KEY, at REAL NOT NULL",
    "sources": "id BLOB PRIMARY KEY, at REAL NOT NULL, cause TEXT NOT NULL, chat TEXT NOT NULL,"
    " note TEXT NOT NULL",
    "kept": "proposal TEXT PRIMARY KEY",
}
_FIRST_CHANGES = (
    "SELECT v.id, c.at, c.cause, c.chat, c.note FROM"
    " (SELECT id, min(added) AS added FROM versions WHERE {} GROUP BY id) v JOIN changes c ON c.id = v.added"
)


class Source(NamedTuple):
    """The change that first brought a memory into its store."""

    at: float
    cause: str
    chat: str
    note: str


def note_recalled(db: sqlite3.Connection, times: Mapping[str, float]) -> None:
    _create(db, "recalled")
    rows = ((to_bytes(key), at) for key, at in times.items())
    db.executemany("INSERT OR REPLACE INTO recalled VALUES (?, ?)", rows)


def recalled(db: sqlite3.Connection, ids: Collection[str]) -> dict[str, float]:
    return {to_text(key): at for key, at in _rows(db, "recalled", ids)}


def sources(db: sqlite3.Connection, ids: Collection[str]) -> dict[str, Source]:
    in_history = db.execute(_FIRST_CHANGES.format(_among(ids)), [*map(to_bytes, ids)])
    return {to_text(key): Source(*row) for key, *row in (*in_history, *_rows(db, "sources", ids))}


def outlive_history(db: sqlite3.Connection, floor: int) -> None:
    """Before the history below the change `floor` expires: keep the sources, and let go of what is gone."""
    _create(db, "sources")
    _create(db, "recalled")
    expiring = "added BETWEEN (SELECT min(id) FROM changes) AND ?"
    db.execute(f"INSERT OR IGNORE INTO sources {_FIRST_CHANGES.format(expiring)}", (floor,))
    if db.execute("SELECT 1 FROM versions WHERE removed <= ?", (floor,)).fetchone():
        staying = "SELECT id FROM versions WHERE removed IS NULL OR removed > ?"
        for table in ("sources", "recalled"):
            db.execute(f"DELETE FROM {table} WHERE id NOT IN ({staying})", (floor,))


def kept(db: sqlite3.Connection) -> set[str]:
    """The proposals of a review to which the user said "keep both"."""
    return {key for (key,) in db.execute("SELECT proposal FROM kept")} if _exists(db, "kept") else set()


def set_kept(db: sqlite3.Connection, proposal: str, *, is_kept: bool) -> None:
    _create(db, "kept")
    sql = "INSERT OR IGNORE INTO kept VALUES (?)" if is_kept else "DELETE FROM kept WHERE proposal = ?"
    db.execute(sql, (proposal,))


def take_from(earlier: sqlite3.Connection, db: sqlite3.Connection) -> None:
    """Those of a ledger that this one has replaced."""
    for table in (table for table in _TABLES if _exists(earlier, table)):
        _create(db, table)
        for row in earlier.execute(f"SELECT * FROM {table}"):
            db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def _create(db: sqlite3.Connection, table: str) -> None:
    db.execute(f"CREATE TABLE IF NOT EXISTS {table}({_TABLES[table]}) WITHOUT ROWID")


def _exists(db: sqlite3.Connection, table: str) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchone())


def _rows(db: sqlite3.Connection, table: str, ids: Collection[str]) -> Iterable[Any]:
    sql = f"SELECT * FROM {table} WHERE {_among(ids)}"
    return db.execute(sql, [*map(to_bytes, ids)]) if _exists(db, table) else ()


def _among(ids: Collection[str]) -> str:
    return f"id IN ({', '.join('?' * len(ids))})"
