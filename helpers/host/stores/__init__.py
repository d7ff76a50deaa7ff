"""The ledger store inside the host: its parts, its two background threads, and its stats."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from math import inf
from threading import Event, Thread
from typing import Any

from ...core.outcomes import PlainError
from ...guards.work import Work, current_work
from ...purge.data import Site
from ...runtime import Runtime
from ...store.environment import Environment
from ...store.maintenance.archiver import Archiver
from ...store.maintenance.health_check import HealthCheck
from ...store.maintenance.loaded_stores import Maintenance
from ...store.store import Store
from ...store.stores import Stores
from .. import a0
from ..area import Area
from ..registry import Patch
from . import actions, places, settings, stats
from .backup import StoresBackup
from .handle import Handle
from .handles import Guard, Handles
from .handover import Handover
from .newer_host import NewerHost

MAINTENANCE_SECONDS = 0.5
HEALTH_SECONDS = 2.0


class StoresArea(Area):
    def __init__(
        self,
        runtime: Runtime,
        guard: Guard,
        is_loading: Callable[[str], object],
        is_patched: Callable[[], bool],
        site: Callable[[], Site],
    ) -> None:
        """`is_loading`: whether the host is loading a subdir. `is_patched`: whether `ledger` is applied."""
        self.runtime, self.site = runtime, site
        env = Environment(settings.CurrentPolicy(runtime), runtime.events, runtime.clock)
        self.stores = stores = Stores(env, places.listing)
        self._handles = handles = Handles(runtime, stores, guard, is_loading)
        self.visit = handles.visit
        self.handover = Handover(runtime, stores, handles, is_patched)
        self.backup = StoresBackup(stores, handles, self.handover)
        self._newer_host = NewerHost(stores)
        self._maintenance = Maintenance(stores, handles.release)
        self._health, self._archiver = HealthCheck(stores), Archiver(stores, handles.release)
        self._stopped = Event()
        self._backfills: dict[Store, Future[None]] = {}
        self._last_run: dict[str, float] = {}

    @property
    def serving(self) -> bool:
        return self.handover.serving

    def patches(self) -> Sequence[Patch]:
        return (*self.handover.patches(), self._newer_host.patch())

    def start(self) -> None:
        """The takeover is left to the maintenance thread, or to a load that comes before it."""
        self._stopped, self._last_run, self.handover.plugin_running = Event(), {}, True
        self._repeat("store maintenance", self._maintain, 0, MAINTENANCE_SECONDS)
        self._repeat("store health", self._check_disk, MAINTENANCE_SECONDS, HEALTH_SECONDS)

    def stop(self) -> None:
        self._stopped.set()
        self.handover.plugin_running = False
        self.handover.follow_settings()

    def _repeat(self, name: str, task: Callable[[], bool | None], first: float, interval: float) -> None:
        """On a thread of its own. A task that returns True runs again at once."""

        def repeat(stopped: Event, pause: float) -> None:
            while not stopped.wait(pause):
                pause = interval
                with self.runtime.events.contained(name):
                    pause = 0.002 if task() else pause

        Thread(target=repeat, args=(self._stopped, first), name=f"{a0.NAME} {name}", daemon=True).start()

    def _maintain(self) -> bool:
        if not self.handover.follow_settings():
            return False
        for store in self.stores.loaded():
            job = self._backfills.get(store)
            if store.needs_backfill and (job is None or job.done()):
                # A hung embedder must not hold up checkpoints, or another store's embedding.
                work = partial(self._backfill, store)
                self._backfills[store] = self.runtime.bulkhead.submit(
                    f"backfill {store.name}", store.name, work
                )
        return self._maintenance.step(self.runtime.settings())

    def _backfill(self, store: Store) -> None:
        current_work.set(Work(store.name, self.runtime.settings()))
        with self.runtime.events.contained("backfill"):
            if store.backfill():
                self._handles.drop_old_model(store)
                self.runtime.memory.forget(store.name)  # The old model's failures say nothing of the new.

    def _check_disk(self) -> None:
        current = self.runtime.settings()
        if not self.serving:
            if self._is_due("upgrade", inf):
                self._newer_host.prepare_unopened()
            return
        if self._is_due("health", current.health_probe_interval_sec):
            settings.warn_of_bad_folders(self.runtime)
            self.check_health()
        if current.quarantine_enabled and self._is_due("archive", current.quarantine_scan_interval_sec):
            self._archiver.run(current.quarantine_max_age_days)

    def _is_due(self, task: str, interval: float) -> bool:
        due = self.runtime.clock() - self._last_run.get(task, -inf) >= interval
        if due:
            self._last_run[task] = self.runtime.clock()
        return due

    def check_health(self) -> None:
        """Blocks."""
        if self.serving:
            self._health.run(self.runtime.settings())

    def find(self, name: object) -> Store:
        """Blocks. A name is looked up, never joined to a path."""
        if not self.handover.follow_settings():
            raise PlainError("The ledger is off. Switch on the plugin and ledger_enabled first.")
        if not isinstance(name, str) or (store := self.stores.on_disk().get(name)) is None:
            raise PlainError(f"There is no memory store named {name!r:.100}. `stats` lists them.")
        return store

    def handle_of(self, name: str) -> Handle | None:
        """Blocks. None while the ledger is off. The store stays on the model that it has."""
        serving, store = self.handover.follow_settings(), self.stores.get(name, places.path_of(name))
        return self._handles.of(store) if serving and not store.is_left_to_stock else None

    async def answer(self, request: object) -> dict[str, Any]:
        return await actions.answer(request, self.find, self.runtime.bulkhead, self.site())

    def stats(self) -> dict[str, Any]:
        return stats.sections(self.stores.known(), self._health.health, self._maintenance.lag) | {
            "ledger": {"serving": self.serving, "models_loaded": len(self._handles.models)},
            "index_gc": self._maintenance.snapshot(),
            "faiss_health": dict(self._health.report),
            "quarantine": {
                "last_scan": self._archiver.last_scan,
                "archived_total": 0,
                "brought_back_total": 0,
            },
        }
