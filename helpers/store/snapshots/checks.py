"""Opening a copy to see that it would restore."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from ...core.sqlite import connect
from ..errors import Damaged, is_damage
from ..folder import sync
from ..ledger.database import Ledger
from .destination import Destination
from .manifest import IMPORTED, File, LedgerCopy, Manifest, OutboxCopy

# Checking each memory holds the interpreter, so a larger ledger gets that from `verify`, with rests.
EVERY_MEMORY_BELOW_BYTES = 32 << 20
_STEPS_BETWEEN_PAUSES = 1000
# For one pass over a file. A cache that fits the processor's makes it a third faster.
SMALL_CACHE = "PRAGMA cache_size=16"


@contextmanager
def naming_damage(what: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeError) as error:
        if isinstance(error, sqlite3.Error) and not is_damage(error):
            raise
        raise Damaged(f"{what} is cut short or altered") from error


@contextmanager
def opened(path: Path, store: str) -> Iterator[Ledger]:
    with naming_damage("the ledger"):
        ledger = Ledger.open(path, store, writable=False, thorough=False)
        with closing(ledger.db):
            yield ledger


def _require_integrity(db: sqlite3.Connection, what: str, *, indexes: bool = True) -> None:
    db.execute(SMALL_CACHE)
    if db.execute(f"PRAGMA {'integrity' if indexes else 'quick'}_check(1)").fetchone() != ("ok",):
        raise Damaged(f"{what} fails SQLite's integrity check")


def _check_ledger(
    path: Path, store: str, pause: Callable[[], None], *, every_memory: bool, rest: float = 0
) -> dict[str, int]:
    """Its counts, as a manifest has them."""
    with opened(path, store) as ledger:
        ledger.db.set_progress_handler(pause, _STEPS_BETWEEN_PAUSES)
        _require_integrity(ledger.db, "the ledger", indexes=every_memory)
        live, imported, changes = ledger.db.execute(
            "SELECT count(*), count(nullif(instr(metadata, ?), 0)), (SELECT count(*) FROM changes)"
            " FROM versions WHERE removed IS NULL",
            (IMPORTED.encode(),),
        ).fetchone()
        if live != ledger.total:
            raise Damaged(f"the ledger holds {live:,} memories but counts {ledger.total:,}")
        if every_memory:
            ledger.check_history(after=0)
            for _ in ledger.live():
                time.sleep(rest)
        return {"memories": live, "imported": imported, "changes": changes}


def _check_outbox(path: Path) -> int:
    """Its items."""
    with naming_damage("the outbox"), closing(connect(path, writable=False)) as db:
        _require_integrity(db, "the outbox")
        return int(db.execute("SELECT count(*) FROM items").fetchone()[0])


def keep_ledger(destination: Destination, copy: Path, store: str, signature: str) -> LedgerCopy:
    size = copy.stat().st_size
    # None of the three needs the interpreter, and the first needs no core either.
    with ThreadPoolExecutor(2) as beside:
        syncing, hashing = beside.submit(sync, copy), beside.submit(destination.checksum, copy)
        counts = _check_ledger(copy, store, destination.pause, every_memory=size < EVERY_MEMORY_BELOW_BYTES)
    syncing.result()
    file = LedgerCopy(sha256=hashing.result(), size=size, signature=signature, **counts)
    destination.keep(copy, file)
    return file


def keep_outbox(destination: Destination, copy: Path) -> OutboxCopy:
    sync(copy)
    file = OutboxCopy(sha256=destination.checksum(copy), size=copy.stat().st_size, items=_check_outbox(copy))
    destination.keep(copy, file)
    return file


class Verifier:
    """Checks snapshots to the last memory. A file that several share is read once."""

    def __init__(self, destination: Destination, rest: float = 0) -> None:
        """`rest`: seconds to leave to other threads after each few hundred memories."""
        self._destination, self._rest = destination, rest
        self._faults: dict[File, str | None] = {}

    def faults(self, manifest: Manifest) -> list[str]:
        files = [(f"Store '{name}'", file) for name, store in manifest.stores.items() for file in store.files]
        files += [("The outbox", manifest.outbox)] if manifest.outbox else []
        for _, file in files:
            if file not in self._faults:
                self._faults[file] = self._fault(file)
        return [f"{owner}: {self._faults[file]}." for owner, file in files if self._faults[file]]

    def _fault(self, file: File) -> str | None:
        try:
            path = self._destination.checked(file)
            if isinstance(file, LedgerCopy):
                counts = _check_ledger(path, path.name, lambda: None, every_memory=True, rest=self._rest)
                agrees = file == file.but(**counts)
            else:
                agrees = not isinstance(file, OutboxCopy) or _check_outbox(path) == file.items
        except Damaged as error:
            return str(error)
        return None if agrees else "its counts are not those of the manifest"
