"""Building a new ledger from whatever survives of the old one and of the host's files."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

from ...core.sqlite import connect
from ..errors import Damaged, is_damage
from ..faiss_files.outside import MASS_LOSS_SHARE
from ..faiss_files.stock_files import StockStore
from ..folder import INDEX, PICKLE, Folder, stamp, sync
from ..ledger.database import VERSION_COLUMNS, Ledger, Reason, Version, read_state, version_of
from ..ledger.state import Saved, Space, State
from ..records import Entry

# How far past the last readable row to look for another.
_LONGEST_GAP = 20_000
_LEAST_BYTES_PER_MEMORY = 256


@dataclass(slots=True)
class Remains:
    """What could be read of a damaged ledger."""

    state: State | None = None
    live: dict[str, Version] = field(default_factory=dict)
    deleted: dict[str, int] = field(default_factory=dict)
    total: int | None = None

    def wrote(self, files: dict[str, str]) -> bool:
        return bool(self.state and self.state.saved.files.get(PICKLE) == files.get(PICKLE))


def read_remains(folder: Folder) -> Remains:
    remains = Remains()
    if not (stamp(folder.ledger) or (0, 0))[1]:
        return remains
    size = sum(found[1] for path in (folder.ledger, folder.wal) if (found := stamp(path)))
    with closing(connect(folder.ledger, writable=False)) as db:
        _query(db, "PRAGMA writable_schema=ON")  # Lets SQLite read a file that is cut short.
        with suppress(Damaged, sqlite3.DatabaseError, UnicodeError):
            remains.state = read_state(db)
        for (total,) in _query(db, "SELECT total FROM changes ORDER BY id DESC LIMIT 1") or ():
            remains.total = total if isinstance(total, int) else None
        for replaced, version in _readable_versions(db, remains.state, size):
            if version.removed is None:
                remains.live[version.entry.id] = version
            elif not replaced and isinstance(version.removed, int):
                remains.deleted[version.entry.id] = version.removed
    return remains


def _query(db: sqlite3.Connection, sql: str, *values: object) -> list[Any] | None:
    """None when damage is in the way."""
    try:
        return db.execute(sql, values).fetchall()
    except UnicodeError:
        return None
    except sqlite3.Error as error:
        if not is_damage(error):
            raise
        return None


def _readable_versions(
    db: sqlite3.Connection, state: State | None, size: int
) -> Iterator[tuple[object, Version]]:
    """Row by row, so that one bad page hides only its own rows."""
    columns = VERSION_COLUMNS.partition(", x.")[0]
    number = misses = 0
    while misses < min(_LONGEST_GAP, size // _LEAST_BYTES_PER_MEMORY):
        rows = _query(db, f"SELECT replaced, {columns} FROM versions v WHERE number > ? LIMIT 1", number)
        if rows == []:
            return
        rows = rows or _query(db, f"SELECT replaced, {columns} FROM versions v WHERE number = ?", number + 1)
        number, misses = number + 1, misses + 1
        if not rows:
            continue
        replaced, *row = rows[0]
        vector = state and _query(
            db, f"SELECT crc, data FROM {state.vectors_table} WHERE version = ?", row[0]
        )
        for ending in (*(vector or ()), (None, None)):
            with suppress(Damaged):
                yield replaced, version_of((*row, *ending))
                number, misses = max(number, row[0]), 0
                break


def merge(stock: StockStore, remains: Remains, files: dict[str, str]) -> tuple[list[Entry], Space]:
    """Every memory that either side has. Where they differ, the one that is provably newer."""
    state = remains.state
    changed = {name for name in (INDEX, PICKLE) if state and files.get(name) != state.saved.files.get(name)}
    # The pair speaks for the changes up to here. One of its files changed alone is damage.
    floor = state.saved.change if state and not stock.faults and len(changed) != 1 else 0
    live = remains.live
    saved = [
        key for key, version in live.items() if isinstance(version.added, int) and version.added <= floor
    ]
    deleted_outside = {key for key in saved if changed and key not in stock.entries}
    if len(deleted_outside) < MASS_LOSS_SHARE * len(saved):
        live = {key: version for key, version in live.items() if key not in deleted_outside}
    space = Space(model=stock.model, dimension=stock.dimension, checked=not stock.dimension)
    if state and any(version.entry.vector for version in remains.live.values()):
        same = (stock.model, stock.dimension) == (state.space.model, state.space.dimension)
        space = state.space.but(generation=0, checked=False)
        theirs = {key: entry if same else entry._replace(vector=None) for key, entry in stock.entries.items()}
    else:
        theirs = dict(stock.entries)
    for key, removed in remains.deleted.items():
        if state and removed > floor and key not in remains.live:
            theirs.pop(key, None)
    for key in state.purged if state else ():
        theirs.pop(key, None)
    for key, version in live.items():
        ours, other = version.entry, theirs.get(key)
        newer = other is None or not isinstance(version.added, int) or version.added > floor
        chosen = ours if newer or other is None else other
        if other is not None and other.text == ours.text:
            chosen = chosen._replace(vector=ours.vector or other.vector)
        theirs[key] = chosen
    return list(theirs.values()), space


def build(folder: Folder | None, why: Reason, entries: list[Entry], space: Space, saved: Saved) -> Ledger:
    """A ledger that starts with `entries`: in RAM without a folder, or else closed and in its place."""
    aside = folder.scratch / "ledger.db" if folder else None
    ledger = Ledger.create(aside, State(space=space, saved=saved, surrogates_checked=True))
    if not folder or not aside:
        ledger.append(why, entries, ())
        return ledger
    with closing(ledger.db):
        with ledger.transaction():
            ledger.append(why, entries, ())
        ledger.db.execute("PRAGMA journal_mode=WAL")
    connect(aside, writable=True).close()  # One that this disk cannot open must not take its place.
    sync(aside)
    for leftover in (folder.head, folder.wal, folder.shm):
        leftover.unlink(missing_ok=True)
    aside.replace(folder.ledger)
    sync(folder.home)
    sync(folder.path)
    return ledger
