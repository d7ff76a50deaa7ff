"""Opening a copy to see that it would restore."""

import sqlite3
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from ...core.sqlite import connect
from ..errors import Damaged, is_damage
from ..folder import digest, sync
from ..ledger.database import Ledger
from .destination import Destination
from .manifest import File, LedgerCopy, Manifest, OutboxCopy

# Checking each memory holds the interpreter, so a larger ledger gets that from `verify`, with rests.
EVERY_MEMORY_BELOW_BYTES = 32 << 20


@contextmanager
def naming_damage(what: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeError) as error:
        if isinstance(error, sqlite3.Error) and not is_damage(error):
            raise
        raise Damaged(f"{what} is cut short or altered") from error


@contextmanager
def opened(path: Path, store: str, *, thorough: bool = False) -> Iterator[Ledger]:
    with naming_damage("the ledger"):
        ledger = Ledger.open(path, store, writable=False, thorough=thorough)
        with closing(ledger.db):
            yield ledger


def _check_ledger(path: Path, store: str, *, every_memory: bool, rest: float = 0) -> tuple[int, int]:
    """Its memories and its changes."""
    with opened(path, store, thorough=True) as ledger:
        live, changes = ledger.db.execute(
            "SELECT (SELECT count(*) FROM versions) - (SELECT count(*) FROM versions WHERE removed NOT NULL),"
            " (SELECT count(*) FROM changes)"
        ).fetchone()
        if live != ledger.total:
            raise Damaged(f"the ledger holds {live:,} memories but counts {ledger.total:,}")
        if every_memory:
            ledger.check_history(after=0)
            for _ in ledger.live():
                time.sleep(rest)
        return live, changes


def _check_outbox(path: Path) -> int:
    """Its items."""
    with naming_damage("the outbox"), closing(connect(path, writable=False)) as db:
        if db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise Damaged("the outbox fails SQLite's integrity check")
        return int(db.execute("SELECT count(*) FROM items").fetchone()[0])


def keep_ledger(destination: Destination, copy: Path, store: str, signature: str) -> LedgerCopy:
    size = copy.stat().st_size
    # None of the three needs the interpreter, and the first needs no core either.
    with ThreadPoolExecutor(2) as beside:
        syncing, hashing = beside.submit(sync, copy), beside.submit(digest, copy)
        memories, changes = _check_ledger(copy, store, every_memory=size < EVERY_MEMORY_BELOW_BYTES)
    syncing.result()
    file = LedgerCopy(
        sha256=hashing.result(), size=size, memories=memories, changes=changes, signature=signature
    )
    destination.keep(copy, file)
    return file


def keep_outbox(destination: Destination, copy: Path) -> OutboxCopy:
    sync(copy)
    file = OutboxCopy(sha256=digest(copy), size=copy.stat().st_size, items=_check_outbox(copy))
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
                counts = _check_ledger(path, path.name, every_memory=True, rest=self._rest)
                agrees = counts == (file.memories, file.changes)
            else:
                agrees = not isinstance(file, OutboxCopy) or _check_outbox(path) == file.items
        except Damaged as error:
            return str(error)
        return None if agrees else "its counts are not those of the manifest"
