"""When each memory was last in a prompt. A turn notes that in RAM, and another thread saves it."""

from concurrent.futures import Future
from threading import Lock

from ...core.events import Counted, log
from ...runtime import Runtime
from ...store.browsing.pages import note_recalled
from ...store.errors import StoreError
from ...store.stores import Stores
from ..stores import places

SAVE_SECONDS = 5.0


class Recalled:
    def __init__(self, runtime: Runtime, stores: Stores) -> None:
        self._runtime, self._stores = runtime, stores
        self._lock = Lock()  # Guards `_unsaved`. Nothing else is taken under it.
        self._unsaved: dict[str, dict[str, float]] = {}
        self._due_at = 0.0
        self._saving: Future[None] | None = None

    def note(self, store: str, ids: list[str]) -> None:
        if ids:
            with self._lock:
                if not self._unsaved:
                    self._due_at = self._runtime.clock() + SAVE_SECONDS
                self._unsaved.setdefault(store, {}).update(dict.fromkeys(ids, self._stores.env.now()))

    def save_if_due(self) -> None:
        is_idle = not self._saving or self._saving.done()
        if self._unsaved and is_idle and self._runtime.clock() >= self._due_at:
            self._saving = self._runtime.bulkhead.submit("recalled", "", self.save)

    def save(self) -> None:
        """Blocks."""
        with self._lock:
            unsaved, self._unsaved = self._unsaved, {}
        for name, times in unsaved.items():
            with self._runtime.events.contained("recalled"):
                try:
                    note_recalled(self._stores.get(name, places.path_of(name)), times)
                except StoreError as error:  # The next write of a memory tells the user what is wrong.
                    log.warning("The times of recall in store %s could not be saved: %s", name, error)
                    self._runtime.events.emit(Counted("browsing", "failed_saves"))
