"""The periodic search for stores that nobody uses, which go to the archive."""

from collections.abc import Callable
from typing import Any

from ...core.events import Problem
from ..errors import StoreError
from ..folder import stamp
from ..ledger.history import DAY
from ..repair import archive
from ..store import Store
from ..stores import Stores


class Archiver:
    def __init__(self, stores: Stores, release: Callable[[Store], bool]) -> None:
        self._stores, self._env, self._release = stores, stores.env, release
        self.last_scan = _scan(None, None, None, [])

    def run(self, max_age_days: float) -> None:
        candidates = []
        for name, store in self._stores.on_disk().items():
            with self._stores.maintenance("archive") as allowed:
                if not allowed:
                    return
                folder = store._sessions.folder
                used = None if store.is_loaded or stamp(folder.archived) else folder.last_used()
                if used and (age := (self._env.now() - used) / DAY) >= max_age_days:
                    candidates.append({"subdir": name, "age_days": age, "archived": self._archive(store)})
        self.last_scan = _scan(self._env.now(), max_age_days, str(self._env.policy().archive_dir), candidates)

    def _archive(self, store: Store) -> bool:
        sessions = store._sessions
        try:
            with sessions.locked_as_is() as loaded:
                if loaded or sessions.busy or sessions.retired or not self._release(store):
                    return False
                store.open()  # So that what is archived is whole, and has a ledger.
                if not sessions.unload():
                    return False
                archive.put_away(sessions.folder, self._env)
        except StoreError as error:
            title = "A memory store could not be archived"
            self._env.events.emit(Problem("store_archive", store.name, title, str(error), passing=True))
            return False
        return True


def _scan(at: float | None, days: float | None, into: str | None, candidates: list[Any]) -> dict[str, Any]:
    return {"scanned_at": at, "max_age_days": days, "archive_dir": into, "candidates": candidates}
