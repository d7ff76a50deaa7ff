"""Restoring the outbox, which comes after the stores. No fault of its own may hide what was done to them."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ...core.outcomes import PlainError
from ...core.sqlite import connect
from ..errors import is_damage
from ..folder import stamp
from .restore import Restored, Source

_COUNT = "SELECT seq FROM sqlite_sequence WHERE name = 'items'"


@dataclass
class RestoredOutbox:
    """What a restore does to the outbox, or in a preview would do."""

    copy: Path | None = None
    """The snapshot's, if it is to be taken in."""
    items: int = 0
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    @contextmanager
    def noting_faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, PlainError) as error:
            self.copy, self.items = None, 0
            self.skipped.append(f"Hindsight's outbox was left out: {str(error).rstrip('.')}.")

    def apply(self, live: sqlite3.Connection, take_in: Callable[[Path, sqlite3.Connection], int]) -> None:
        assert self.copy
        self.items, (count, _) = take_in(self.copy, live), _read(self.copy)
        with live:  # It counts on from the copy, or the next restore would take it for a new one again.
            live.execute(f"INSERT INTO sqlite_sequence SELECT 'items', 0 WHERE NOT EXISTS ({_COUNT})")
            live.execute("UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'items'", (count,))


def plan(source: Source, outcomes: Sequence[Restored], live: Path) -> RestoredOutbox:
    """What the live outbox lacks was delivered or dropped, unless it is a new one.

    It is new if it has been given fewer items than the copy had, or if a store beside it is.
    """
    found = RestoredOutbox()
    if not source.manifest.outbox:
        return found
    with found.noting_faults():
        count, waited = _read(copy := source.destination.checked(source.manifest.outbox))
        live_count, waiting = _read_live(live)
        lacking = len(waited - waiting)
        if not live_count or live_count < count or any(outcome.history for outcome in outcomes):
            found.copy, found.items = copy, lacking
        elif lacking:
            found.notes.append(
                f"Items of Hindsight's outbox that are left out, as delivered or dropped since: {lacking:,}."
            )
    return found


def _read(path: Path) -> tuple[int, set[str]]:
    """How many items it has ever been given, and those that it holds."""
    with closing(connect(path, writable=False)) as db:
        (count,) = db.execute(_COUNT).fetchone() or (0,)
        return count, {key for (key,) in db.execute("SELECT operation_id FROM items")}


def _read_live(path: Path) -> tuple[int, set[str]]:
    try:
        return _read(path) if stamp(path) else (0, set())
    except sqlite3.Error as error:
        if not is_damage(error):
            raise
        return 0, set()  # Opening it sets it aside.
