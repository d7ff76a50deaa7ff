"""Background care of loaded stores: checkpoints, outside changes, expiry and eviction."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

from ...core.events import Problem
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
TIDY_SECONDS = 3600.0
# Files that someone else changed are taken in once they have rested this long, not in mid-copy.
OUTSIDE_REST = 1.0
LEAST_IDLE_SECONDS = 1.0
_LEAST_DEAD_SLOTS = 1000


@dataclass(frozen=True, slots=True)
class Eviction:
    interval: float
    idle_seconds: float
    most_loaded: int


@dataclass(slots=True)
class _Care:
    behind_since: float | None = None
    rest_until: float = -inf
    retry_at: float = -inf
    tidy_at: float = -inf
    outside: tuple[object, float] = (None, 0.0)


class Maintenance:
    """`let_go` tells the host to forget a store, so that its next use goes through a proper load."""

    def __init__(
        self, stores: Stores, eviction: Callable[[], Eviction | None], let_go: Callable[[Store], bool]
    ) -> None:
        self._stores, self._env = stores, stores.env
        self._eviction, self._let_go = eviction, let_go
        self._care: dict[Store, _Care] = {}
        self._swept_at = self._env.clock()
        self._last_gc_at: float | None = None
        self._evicted = 0

    def step(self) -> bool:
        """One round. True if another should follow at once."""
        more = False
        for store in self._stores.loaded():
            care = self._care.setdefault(store, _Care())
            with self._stores.chores, self._env.events.contained("store upkeep"):
                if not self._stores.paused and self._env.clock() >= care.retry_at:
                    care.retry_at = self._env.clock() + RETRY_SECONDS
                    more |= self._tend(store, care)
        with self._stores.chores, self._env.events.contained("index gc"):
            if not self._stores.paused and (eviction := self._eviction()):
                self._evict(eviction)
        return more

    def _tend(self, store: Store, care: _Care) -> bool:
        """Leaves `care.retry_at` ahead when something failed."""
        try:
            if self._files_rest(store, care) and (session := store.residence.session):
                self._checkpoint(store, session, care)
                self._tidy(store, care)
        except (OSError, StoreError) as error:
            message = f"{error} Agent Zero's own index files may be behind the ledger, so keep the plugin on."
            self._env.events.emit(Problem("store_checkpoint", store.name, "A checkpoint failed", message))
            return False
        care.retry_at = -inf
        session = store.residence.session
        return bool(session and session.view.words.catch_up())

    def _files_rest(self, store: Store, care: _Care) -> bool:
        found, now = store.residence.outdated(), self._env.clock()
        if found != care.outside[0]:
            care.outside = (found, now)
        if found and now - care.outside[1] >= OUTSIDE_REST:
            store.residence.refresh()
            self._let_go(store)
            return True
        return not found

    def _checkpoint(self, store: Store, session: Session, care: _Care) -> None:
        start = self._env.clock()
        if not checkpoint.is_behind(session):
            care.behind_since = None
            return
        care.behind_since = start if care.behind_since is None else care.behind_since
        if start >= max(care.behind_since + CHECKPOINT_DELAY, care.rest_until):
            store.checkpoint()
            end = self._env.clock()
            care.behind_since, care.rest_until = None, end + CHECKPOINT_REST * (end - start)

    def _tidy(self, store: Store, care: _Care) -> None:
        with store.residence.writing:
            session = store.residence.session
            if session is None or session.refusal:
                return
            hourly = self._env.clock() >= care.tidy_at
            sparse = session.index.dead > max(len(session.index), _LEAST_DEAD_SLOTS)
            if not (hourly or sparse or session.ledger.state.scrub):
                return
            with store.residence.locked() as session:
                purge.scrub(session)
                if hourly:
                    history.expire(session)
                    idle = self._env.clock() - store.residence.last_used
                    session.folder.mark_used(self._env.now() - idle)
                    care.tidy_at = self._env.clock() + TIDY_SECONDS
                if sparse:
                    session.rebuild_index()

    def _evict(self, eviction: Eviction) -> None:
        now = self._env.clock()
        loaded = sorted(self._stores.loaded(), key=lambda store: store.residence.last_used)
        sweep, excess = now - self._swept_at >= eviction.interval, len(loaded) - eviction.most_loaded
        if sweep:
            self._swept_at, self._last_gc_at = now, self._env.now()
        for store in loaded:
            residence = store.residence
            idle = now - residence.last_used
            unwanted = (sweep and idle >= eviction.idle_seconds) or (
                excess > 0 and idle >= LEAST_IDLE_SECONDS
            )
            failing = now < self._care.get(store, _Care()).retry_at
            if not unwanted or failing or residence.busy or not self._let_go(store):
                continue
            try:
                freed = residence.unload()
            except StoreError:
                self._env.count("evictions_failed")  # The next round of upkeep says why.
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
        since = care.behind_since if (care := self._care.get(store)) else None
        return 0.0 if since is None else self._env.clock() - since
