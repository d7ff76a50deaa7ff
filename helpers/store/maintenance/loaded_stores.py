"""Maintenance of loaded stores: checkpoints, outside changes, expiry and eviction."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

from ...core.events import Problem
from ...core.settings import Settings
from ..errors import StoreError
from ..faiss_files import checkpoint
from ..ledger import history, purge
from ..ledger.session import Session
from ..store import Store
from ..stores import Stores

CHECKPOINT_DELAY = 2.0
# After a checkpoint, rest this many times as long as it took: at most a tenth of the time goes to them.
CHECKPOINT_REST = 9
RETRY_SECONDS = 30.0
COMPACT_SECONDS = 3600.0
# Files that someone else changed are taken in once they have rested this long, not in mid-copy.
OUTSIDE_REST = 1.0
LEAST_IDLE_SECONDS = 1.0
_LEAST_DEAD_SLOTS = 1000


@dataclass(slots=True)
class _Schedule:
    behind_since: float | None = None
    rest_until: float = -inf
    retry_at: float = -inf
    compact_at: float = -inf
    outside: tuple[object, float] = (None, 0.0)


class Maintenance:
    """`release` tells the host to forget a store, so that its next use goes through a proper load."""

    def __init__(self, stores: Stores, release: Callable[[Store], bool]) -> None:
        self._stores, self._env, self._release = stores, stores.env, release
        self._schedules: dict[Store, _Schedule] = {}
        self._swept_at = self._env.clock()
        self._last_gc_at: float | None = None
        self._evicted = 0

    def step(self, settings: Settings) -> bool:
        """One round. True if another should follow at once."""
        more = False
        for store in self._stores.loaded():
            schedule = self._schedules.setdefault(store, _Schedule())
            with self._stores.maintenance("store maintenance") as allowed:
                if allowed and self._env.clock() >= schedule.retry_at:
                    schedule.retry_at = self._env.clock() + RETRY_SECONDS
                    more |= self._maintain(store, schedule)
        with self._stores.maintenance("index gc") as allowed:
            if allowed and settings.index_gc_enabled:
                self._evict(settings)
        return more

    def _maintain(self, store: Store, schedule: _Schedule) -> bool:
        """Leaves `schedule.retry_at` ahead when something failed."""
        try:
            if self._files_rest(store, schedule) and (session := store._sessions.session):
                self._checkpoint(store, session, schedule)
                self._compact(store, schedule)
        except (OSError, StoreError) as error:
            message = f"{error} Agent Zero's own index files may be behind the ledger, so keep the plugin on."
            self._env.events.emit(Problem("store_checkpoint", store.name, "A checkpoint failed", message))
            return False
        schedule.retry_at = -inf
        session = store._sessions.session
        return bool(session and session.view.words.catch_up())

    def _files_rest(self, store: Store, schedule: _Schedule) -> bool:
        with store._sessions.locked_as_is() as session:
            found, now = session and session.outside_change(), self._env.clock()
        if found != schedule.outside[0]:
            schedule.outside = (found, now)
        if found and now - schedule.outside[1] >= OUTSIDE_REST:
            store._sessions.refresh()
            self._release(store)
            return True
        return not found

    def _checkpoint(self, store: Store, session: Session, schedule: _Schedule) -> None:
        start = self._env.clock()
        if not checkpoint.is_behind(session):
            schedule.behind_since = None
            return
        schedule.behind_since = start if schedule.behind_since is None else schedule.behind_since
        if start >= max(schedule.behind_since + CHECKPOINT_DELAY, schedule.rest_until):
            store.checkpoint()
            end = self._env.clock()
            schedule.behind_since, schedule.rest_until = None, end + CHECKPOINT_REST * (end - start)

    def _compact(self, store: Store, schedule: _Schedule) -> None:
        with store._sessions.locked_as_is() as session:
            if session is None or session.refusal:
                return
            hourly = self._env.clock() >= schedule.compact_at
            sparse = session.index.dead > max(len(session.index), _LEAST_DEAD_SLOTS)
            if not (hourly or sparse or session.ledger.state.scrub):
                return
            with store._sessions.locked() as session:
                purge.scrub(session)
                if hourly:
                    history.expire(session)
                    idle = self._env.clock() - store._sessions.last_used
                    session.folder.mark_used(self._env.now() - idle)
                    schedule.compact_at = self._env.clock() + COMPACT_SECONDS
                if sparse:
                    session.rebuild_index()

    def _evict(self, settings: Settings) -> None:
        now = self._env.clock()
        loaded = sorted(self._stores.loaded(), key=lambda store: store._sessions.last_used)
        sweep = now - self._swept_at >= settings.index_gc_interval_sec
        excess = len(loaded) - settings.index_gc_max_entries
        if sweep:
            self._swept_at, self._last_gc_at = now, self._env.now()
        for store in loaded:
            sessions = store._sessions
            idle = now - sessions.last_used
            expired = sweep and idle >= settings.index_gc_idle_min * 60
            unwanted = expired or (excess > 0 and idle >= LEAST_IDLE_SECONDS)
            failing = now < self._schedules.get(store, _Schedule()).retry_at
            if not unwanted or failing or sessions.busy or not self._release(store):
                continue
            try:
                freed = sessions.unload()
            except StoreError:
                self._env.count("evictions_failed")  # The next round says why.
                continue
            self._evicted, excess = self._evicted + freed, excess - freed

    def snapshot(self) -> dict[str, Any]:
        names = sorted([store.name for store in self._stores.loaded()])
        return {
            "current_size": len(names),
            "tracked_subdirs": names,
            "evicted_total": self._evicted,
            "last_gc_at": self._last_gc_at,
        }

    def lag(self, store: Store) -> float:
        """For how long the host's files have been behind the ledger, in seconds."""
        since = schedule.behind_since if (schedule := self._schedules.get(store)) else None
        return 0.0 if since is None else self._env.clock() - since
