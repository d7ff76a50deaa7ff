"""The pins of every store, kept in RAM. A prompt needs no loaded store and no embedder to have them."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...core.events import Counted, log
from ...guards.bulkhead import Saturated
from ...recall.pins import Pinned, among, applying_to, fitting
from ...runtime import Runtime
from ...store import pins_on_disk, upgrade
from ...store.errors import StoreError
from ...store.pins import PIN
from ...store.records import Record
from ...store.store import Store
from ...store.stores import Stores
from .. import a0, upstream
from ..stores import places
from ..stores.documents import as_record
from ..stores.handle import Handle

PATIENCE_SECONDS = 3.0
"""For one reading of the disk, from its start, however many steps wait for it."""
PATIENCE_WITH_OTHERS = 0.25
"""For another store whose pins are known. Its load, which a reading waits for, is not this chat's affair."""
SURVEY_SECONDS = 15.0
_ALL = ""


@dataclass(frozen=True, slots=True)
class _Seen:
    store: Store
    pins: tuple[Pinned, ...]
    stamps: object = None
    """Of the files that they were read from. None for a loaded ledger, which is asked each time."""


class PinBoard:
    def __init__(self, runtime: Runtime, stores: Stores) -> None:
        self._runtime, self._stores = runtime, stores
        self._seen: dict[str, _Seen] = {}
        self._readings: dict[str, tuple[Future[None], float]] = {}
        self._surveyed_after: int | None = None  # So many Restores.

    @property
    def budget(self) -> int:
        return int(self._runtime.settings().pins_budget_chars)

    @property
    def names(self) -> list[str]:
        return list(self._seen)

    def every_pin(self) -> list[Pinned]:
        return [each for seen in self._seen.copy().values() for each in seen.pins]

    def of(self, name: str) -> list[Pinned]:
        """The store's own and those of all projects, as last seen."""
        return applying_to(name, self.every_pin())

    def shown(self, name: str) -> list[Pinned]:
        return fitting(self.of(name), self.budget)

    def shown_texts(self, name: str) -> set[str]:
        return {each.record.text for each in self.shown(name)}

    def forget(self) -> None:
        self._seen, self._readings, self._surveyed_after = {}, {}, None

    def survey_if_due(self) -> None:
        """A copied folder or the command line can give any store a pin for all projects."""
        last = self._readings.get(_ALL)
        if not last or self._runtime.clock() - last[1] >= SURVEY_SECONDS:
            self._begin_reading(_ALL)

    async def refresh(self, name: str, deadline: float = PATIENCE_SECONDS) -> None:
        """Bring `of(name)` up to date, within `deadline` seconds. Files are left to other threads."""
        seen, due = self._seen.copy(), self._runtime.clock() + deadline
        watched = {name} | {
            other
            for other, last in seen.items()
            if last.store.is_loaded or any(each.pin.everywhere for each in last.pins)
        }
        stale = [other for other in watched if other not in seen or not self._take_loaded(other, seen[other])]
        if self._surveyed_after != self._stores.restores:
            stale.append(_ALL)
        readings = {other: begun for other in stale if (begun := self._begin_reading(other))}
        for other, (reading, began) in readings.items():
            patience = PATIENCE_SECONDS if other in (name, _ALL) else PATIENCE_WITH_OTHERS
            left = min(began + patience, due) - self._runtime.clock()
            if not reading.done() and left > 0:
                await asyncio.wait([asyncio.wrap_future(reading)], timeout=left)
            if not reading.done():
                self._runtime.events.emit(Counted("pins", "late_readings"))

    def survey(self) -> None:
        """Every store. Blocks."""
        restores = self._stores.restores
        try:
            for name in dict.fromkeys([*places.listing(), *self.names]):
                self.read(name)
        finally:
            self._surveyed_after = restores

    def read(self, name: str) -> None:
        """Blocks."""
        last = self._seen.get(name)
        if last and self._is_current(name, last):
            return
        store, stamps = self.store(name), None
        try:
            stamps, db = pins_on_disk.stamps(store), stock_db(name)
            records = _on_disk(store) if db is None or store.is_loaded else _marked(db)
            self._seen[name] = _Seen(store, among(name, records), stamps)
        except (StoreError, OSError) as error:  # The store's own load tells the user what is wrong.
            log.warning("The pins of store %s could not be read: %s", name, error)
            self._runtime.events.emit(Counted("pins", "failed_readings"))
            self._seen[name] = _Seen(store, last.pins if last else (), stamps)

    def store(self, name: str) -> Store:
        return self._stores.get(name, places.path_of(name))

    def _take_loaded(self, name: str, last: _Seen) -> bool:
        """A loaded ledger's pins are in RAM."""
        if (records := last.store.with_pins) is not None:
            self._seen[name] = _Seen(last.store, among(name, records))
        return records is not None

    def _is_current(self, name: str, last: _Seen) -> bool:
        if self._take_loaded(name, last):
            return True
        with suppress(OSError):
            return last.stamps == pins_on_disk.stamps(last.store)
        return False

    def _begin_reading(self, name: str) -> tuple[Future[None], float] | None:
        def contained(work: Callable[[], None]) -> None:
            with self._runtime.events.contained("pins"):
                work()

        if not (reading := self._readings.get(name)) or reading[0].done():
            work = partial(contained, partial(self.read, name) if name else self.survey)
            try:
                future = self._runtime.bulkhead.submit("pins", name, work)
            except Saturated:
                return None  # The bulkhead has counted it, and the pins stay as last seen.
            reading = self._readings[name] = future, self._runtime.clock()
        return reading


def stock_db(name: str) -> Any:
    """The host's own FAISS object, if that serves the store."""
    db = a0.memory_class().index.get(name)
    return None if isinstance(db, Handle) else db


def _on_disk(store: Store) -> list[Record]:
    has_moved = upgrade.is_migrated(store) and upstream.why_not_faiss(a0.memory_class())
    return upgrade.with_pins(store) if has_moved else pins_on_disk.read(store)


def _marked(db: Any) -> list[Record]:
    return [as_record(doc) for doc in list(db.get_all_docs().values()) if PIN in doc.metadata]
