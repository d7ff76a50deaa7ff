"""Who serves the stores, the ledger or stock, and the host's calls whose way depends on that.

A handover reads and writes whole stores, so no event loop runs one or waits for one.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Lock
from typing import Any

from ...core.events import Problem
from ...guards.bulkhead import Saturated
from ...runtime import Runtime
from ...store import unloaded
from ...store.errors import StoreRetired
from ...store.folder import INDEX
from ...store.store import Store
from ...store.stores import Stores
from .. import a0
from ..registry import Function, Patch
from ..upstream import why_not_faiss
from . import stock_objects
from .handle import Handle
from .handles import Handles, drop_where
from .places import path_of

REWRITES = (
    "Each save rewrites the whole store in place, and a kill or a second copy of the store loses memories."
)
WIPES = "A store whose checksum does not match, or whose index is missing, is replaced by an empty one."


class Handover:
    def __init__(
        self, runtime: Runtime, stores: Stores, handles: Handles, is_patched: Callable[[], bool]
    ) -> None:
        self._runtime, self._stores, self._handles, self._is_patched = runtime, stores, handles, is_patched
        # Held through a handover, so that stock loads no store before its checkpoint is written. Taken first.
        self._lock = Lock()
        self._stock_saves = 0
        self.plugin_running = False
        self.serving = False

    def patches(self) -> Sequence[Patch]:
        def recovers() -> bool:
            return bool(self._runtime.settings().auto_recover_enabled)

        wrappers = {"initialize": self.wrap_initialize, "_save_db_file": self.wrap_save}
        return (
            Patch("safe_load", WIPES, a0.memory_class, {}, why_not_faiss, recovers),
            Patch("ledger", REWRITES, a0.memory_class, {}, why_not_faiss, self.needs_patches),
            Patch(
                "store_files",
                REWRITES,
                a0.memory_class,
                wrappers,
                why_not_faiss,
                lambda: recovers() or self.needs_patches(),
                optional=True,
            ),
        )

    def needs_patches(self) -> bool:
        """Once the ledger serves, they stay until the stores are handed back."""
        return self.serving or self._runtime.settings().ledger_enabled

    def _is_wanted(self) -> bool:
        return self.plugin_running and self._runtime.settings().ledger_enabled and self._is_patched()

    def follow_settings(self) -> bool:
        """Take the stores over or hand them back, and say whether the ledger serves them. Blocks."""
        with self._lock:
            wanted = self._is_wanted()
            if wanted and not self.serving:
                self._take_over()
            elif self.serving and not wanted:
                self._stores.hand_back()
                self._handles.release_all()
                self.serving = False
            if self.serving:
                self._displace_stock()
            return self.serving

    def hand_back_leftovers(self) -> None:
        """For a plugin that was off since boot: what a kill left in a ledger, and the archived stores."""
        with self._lock:
            self._stores.take_over()
            self._stores.hand_back()
            self._displace_stock()

    def _take_over(self) -> None:
        """Gives up while stock is at work, because half-written files look damaged. It is tried again."""
        saves = self._stock_saves
        if stock_objects.stock_is_busy():
            return
        held = {name: db for name, db in a0.memory_class().index.copy().items() if not isinstance(db, Handle)}
        for subdir, db in held.items():
            stock_objects.note_as_saved(db)
            try:
                stock_objects.note_unsaved(db, subdir)
            except OSError as error:
                message = (
                    f"The files of memory store '{subdir}' could not be read at the switch to the ledger: "
                    f"{error.strerror}. A memory that was being saved at that moment may be missing. "
                    "Check the disk."
                )
                title = "A memory store could not be read"
                self._runtime.events.emit(Problem("store_takeover", subdir, title, message, passing=True))
        if stock_objects.stock_is_busy() or self._stock_saves != saves:  # The notes are out of date.
            return
        drop_where(lambda db: any(db is noted for noted in held.values()))
        self._stores.take_over()
        self.serving = True
        # A job that still holds stock's object saves it on its loop, and should find the store loaded.
        for store in map(self._store, held):
            if (store.path / INDEX).exists():
                self._runtime.bulkhead.submit("store preload", store.name, store.load)

    def _displace_stock(self) -> None:
        """Stores that stock loaded load again through the ledger, unless they cannot have one."""
        index = a0.memory_class().index
        for subdir, db in index.copy().items():
            if not (isinstance(db, Handle) or self._store(subdir).is_left_to_stock):
                index.pop(subdir, None)
                stock_objects.note_as_saved(db)

    def _store(self, subdir: str) -> Store:
        return self._stores.get(subdir, path_of(subdir))

    async def before_load(self, subdir: Callable[[], str]) -> None:
        """Await this before the host opens a store, so that `initialize` meets no handover on its loop."""
        # With no thread to spare, waiting is better than failing the turn.
        with self._runtime.events.contained("handover"), suppress(Saturated):
            unsettled = self._lock.locked() or self.serving != self._is_wanted()
            if unsettled and a0.memory_class().index.get(name := subdir()) is None:
                await self._runtime.bulkhead.run("store handover", name, self.follow_settings)

    def wrap_initialize(self, original: Function) -> Function:
        def initialize(
            log_item: Any, model_config: Any, memory_subdir: str, *args: Any, **kwargs: Any
        ) -> Any:
            store = self._store(memory_subdir)
            while self.follow_settings() and not store.is_left_to_stock:
                created = not (path_of(memory_subdir) / INDEX).exists()
                with suppress(StoreRetired):
                    return self._handles.open(memory_subdir, model_config), created
            if self._runtime.settings().auto_recover_enabled:  # Stock is about to load the files itself.
                unloaded.repair_for_stock(store)
            return original(log_item, model_config, memory_subdir, *args, **kwargs)

        return initialize

    def wrap_save(self, original: Function) -> Function:
        """The host acknowledges a write when this returns, so it waits, but only for its own store."""

        def _save_db_file(db: Any, memory_subdir: str, *args: Any, **kwargs: Any) -> Any:
            if isinstance(db, Handle):
                return None
            store = self._store(memory_subdir)
            with store.exclusive():  # No load or repair sees the files half written.
                if not self.serving or store.is_left_to_stock:
                    self._stock_saves += 1
                    return original(db, memory_subdir, *args, **kwargs)
            try:
                return stock_objects.take_in(db, store)
            except StoreRetired:
                store.close()  # Its last checkpoint must not follow stock's save.
                return original(db, memory_subdir, *args, **kwargs)

        return _save_db_file
