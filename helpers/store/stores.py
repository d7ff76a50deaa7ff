"""Every store of one process, and what happens to all of them at once: Backup, Restore and switch-off."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..core.events import Problem
from .environment import Environment
from .errors import StoreBusy, StoreError, plain_errors
from .faiss_files import knowledge
from .folder import CHECKSUM, INDEX, stamp
from .ledger import purge
from .repair.health import check_files
from .store import Store

Listing = Callable[[], Mapping[str, Path]]
"""The stores on disk, by name."""


class Stores:
    def __init__(self, env: Environment, listing: Listing) -> None:
        self.env = env
        self._listing = listing
        self._lock = threading.Lock()
        self._stores: dict[Path, Store] = {}
        self._retired = False
        # Held by each background chore, and by whoever needs the files to stand still.
        self.chores = threading.Lock()
        self._pauses = 0

    def get(self, name: str, path: Path) -> Store:
        """The one owner of `path`, under whichever name or link it is reached."""
        path = path.resolve()
        with self._lock:
            if path not in self._stores:
                self._stores[path] = Store(name, path, self.env)
                self._stores[path].residence.retired = self._retired
            return self._stores[path]

    def known(self) -> list[Store]:
        with self._lock:
            return list(self._stores.values())

    def loaded(self) -> list[Store]:
        return [store for store in self.known() if store.residence.session]

    def on_disk(self) -> dict[str, Store]:
        return {name: self.get(name, path) for name, path in self._listing().items()}

    @property
    def paused(self) -> bool:
        return self._pauses > 0

    def settle(self, store: Store, *, unarchive: bool = False) -> None:
        """Leave the store's files such that stock reads every memory. Loads it only if they are not."""
        residence, folder = store.residence, store.residence.folder
        with residence.writing, plain_errors(store.name):
            was_loaded, last_used = residence.session is not None, residence.last_used
            if not was_loaded:
                health = check_files(folder)
                needed = (
                    health.behind
                    or health.changed_outside
                    or health.damage
                    or stamp(folder.wal)
                    or (health.archived and unarchive)
                )
                if not needed or health.newer_format:
                    return
                try:
                    folder.own().release()
                except StoreBusy:
                    return  # Its owner looks after it.
            elif knowledge.read(folder) is None:  # The host writes it in place, and cannot load without it.
                residence.refresh(force=True)
            with residence.locked() as session:
                if not session.refusal:
                    purge.scrub(session)
        residence.checkpoint()
        if not was_loaded and residence.last_used == last_used:
            residence.unload()

    def _for_each(self, stores: list[Store], action: Callable[[Store], object]) -> None:
        """One store's fault must not keep the others from being saved."""
        for store in stores:
            with self.env.events.contained("stores"):
                try:
                    action(store)
                except StoreError as error:
                    title = "A memory store could not be brought up to date"
                    self.env.events.emit(
                        Problem("store_unsettled", store.name, title, str(error), "error", True)
                    )

    def _everything(self) -> list[Store]:
        return list(dict.fromkeys([*self.loaded(), *self.on_disk().values()]))

    @contextmanager
    def _pause(self) -> Iterator[None]:
        with self.chores:
            self._pauses += 1
        try:
            yield
        finally:
            with self.chores:
                self._pauses -= 1

    @contextmanager
    def for_backup(self) -> Iterator[None]:
        """For a Backup. Writes go on, but only into the logs, which it leaves out."""

        def fold(store: Store, pages: int) -> None:
            with store.residence.writing, plain_errors(store.name):
                if (session := store.residence.session) and not (
                    session.refusal or session.ledger_disturbed()
                ):
                    with session.touching_ledger():
                        session.ledger.db.execute(f"PRAGMA wal_autocheckpoint={pages}")
                        if not pages:
                            session.ledger.fold_log()

        with self._pause():
            self._for_each(self._everything(), self.settle)
            self._for_each(self.loaded(), lambda store: fold(store, 0))
            try:
                yield
            finally:
                self._for_each(self.loaded(), lambda store: fold(store, 1000))

    @contextmanager
    def for_restore(self) -> Iterator[None]:
        """For a Restore. Stores load again afterwards, and writes wait until then."""
        with self._pause():
            stores = self._everything()
            self._for_each(stores, self.settle)
            self.env.may_load.clear()
            try:
                self._for_each(self.known(), Store.close)  # Also those in the middle of a load.
                paths = [store.residence.folder.path for store in stores]
                before = [(path, stamp(path / INDEX), stamp(path / CHECKSUM)) for path in paths]
                yield
                # A backup from before the checksum existed leaves ours beside its index.
                for path, index, checksum in before:
                    if stamp(path / INDEX) != index and stamp(path / CHECKSUM) == checksum:
                        (path / CHECKSUM).unlink(missing_ok=True)
            finally:
                self.env.may_load.set()

    def hand_back(self) -> None:
        """Hand every store back to stock, archived ones included."""
        with self._pause():
            self._for_each(self._everything(), lambda store: self.settle(store, unarchive=True))
            self._set_retired(True)
            self._for_each(self.known(), Store.close)  # Also those in the middle of a load.

    def take_over(self) -> None:
        self._set_retired(False)

    def _set_retired(self, retired: bool) -> None:
        with self._lock:
            self._retired = retired
            for store in self._stores.values():
                store.residence.retired = retired
