"""Every store of one process, and what happens to all of them at once: Backup, Restore and switch-off."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..core.events import Problem
from .environment import Environment
from .errors import StoreBusy, StoreError
from .folder import CHECKSUM, INDEX, MODEL, stamp
from .store import Store


class Stores:
    def __init__(self, env: Environment, listing: Callable[[], Mapping[str, Path]]) -> None:
        """`listing` gives the stores on disk, by name."""
        self.env = env
        self._listing = listing
        self._lock = threading.Lock()  # Guards `_stores` and `_retired`. No other lock is taken under it.
        self._stores: dict[Path, Store] = {}
        self._retired = False
        # Guards `_pauses`, and is held through each background task. Taken before any store's locks.
        self._maintenance_lock = threading.Lock()
        self._pauses = 0
        self._copy_lock = threading.RLock()  # One Backup or Restore at a time. Taken before all others.
        self.restores = 0
        """How many have ended. What was read from any store before one is out of date."""

    def get(self, name: str, path: Path) -> Store:
        """The one owner of `path`, under whichever name or link it is reached."""
        path = path.resolve()
        with self._lock:
            if path not in self._stores:
                self._stores[path] = Store(name, path, self.env)
                self._stores[path]._sessions.retired = self._retired
                self._stores[path]._sessions.has_stock = True
            return self._stores[path]

    def known(self) -> list[Store]:
        with self._lock:
            return list(self._stores.values())

    def loaded(self) -> list[Store]:
        return [store for store in self.known() if store.is_loaded]

    def on_disk(self) -> dict[str, Store]:
        return {name: self.get(name, path) for name, path in self._listing().items()}

    @contextmanager
    def maintenance(self, task: str) -> Iterator[bool]:
        """Around one background task, whose errors it contains. Yields False while maintenance is paused."""
        with self._maintenance_lock, self.env.events.contained(task):
            yield not self._pauses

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
        with self._maintenance_lock:
            self._pauses += 1
        try:
            yield
        finally:
            with self._maintenance_lock:
                self._pauses -= 1

    @contextmanager
    def for_backup(self) -> Iterator[None]:
        """For a Backup. Writes go on, but only into the logs, which it leaves out."""
        with self._copy_lock, self._pause():
            if not self.env.may_rewrite.is_set():  # Inside another Backup of this thread.
                yield
                return
            self._for_each(self._everything(), lambda store: store._sessions.flush())
            self.env.may_rewrite.clear()
            try:
                # Not only the loaded ones: also those in the middle of a load.
                self._for_each(self.known(), _freeze)
                yield
            finally:
                self.env.may_rewrite.set()
                self._for_each(self.known(), lambda store: store._sessions.follow_backup())

    @contextmanager
    def for_restore(self) -> Iterator[None]:
        """For a Restore. Stores load again afterwards, and writes wait until then."""
        with self._copy_lock, self._pause():
            stores = self._everything()
            self._for_each(stores, lambda store: store._sessions.flush())
            self.env.may_load.clear()
            try:
                self._for_each(self.known(), Store.close)  # Also those in the middle of a load.
                companions = [store.path / name for store in stores for name in (CHECKSUM, MODEL)]
                pairs = [(path, path.with_name(INDEX)) for path in companions]
                # A ledger keeps its log when it is closed while a snapshot reads it.
                folders = [store._sessions.folder for store in stores]
                pairs += [(path, folder.ledger) for folder in folders for path in (folder.wal, folder.shm)]
                before = [(path, stamp(path), main, stamp(main)) for path, main in pairs]
                yield
                # A backup that lacks one of these leaves ours beside its index or ledger.
                for path, own, main, earlier in before:
                    if stamp(main) != earlier and stamp(path) == own:
                        path.unlink(missing_ok=True)
            finally:
                self.env.may_load.set()
                self.restores += 1

    def hand_back(self) -> None:
        """Hand every store back to stock, archived ones included."""
        with self._pause():
            self._for_each(self._everything(), lambda store: store._sessions.flush(unarchive=True))
            self._set_retired(True)
            self._for_each(self.known(), Store.close)  # Also those in the middle of a load.

    def take_over(self) -> None:
        """Undo `hand_back`."""
        self._set_retired(False)

    def _set_retired(self, retired: bool) -> None:
        with self._lock:
            self._retired = retired
            for store in self._stores.values():
                store._sessions.retired, store._sessions.no_ledger = retired, None


def _freeze(store: Store) -> None:
    store._sessions.follow_backup()
    if not store._sessions.wait_for_readers():
        raise StoreBusy(
            f"A snapshot or another process kept reading store '{store.name}', so this Backup may lack its "
            "history and its latest memories. Make the Backup again."
        )
