"""The ledger store inside the host: who serves the stores, their background thread, and their stats."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from math import inf
from threading import Event, RLock, Thread
from typing import TYPE_CHECKING, Any

from ...core.events import Problem, Recovered
from ...native.work import Work, current_work
from ...store.environment import Environment
from ...store.errors import StoreError, plain_errors
from ...store.maintenance.health_check import HealthCheck
from ...store.maintenance.loaded_stores import Maintenance
from ...store.store import Store
from ...store.stores import Stores
from ...store.vectors.backfill import Backfill
from .. import a0
from ..area import Area
from ..registry import Patch
from . import actions, backup, places, settings, stats
from .handles import Handles
from .seams import Seams

if TYPE_CHECKING:
    from ...app.plugin import Plugin

UPKEEP_SECONDS = 0.5
SURVEY_SECONDS = 2.0


class StoresArea(Area):
    def __init__(self, plugin: "Plugin") -> None:
        self.plugin, self.runtime = plugin, plugin.runtime
        runtime = self.runtime
        self.policy = settings.Policies(runtime)
        self.stores = Stores(Environment(self.policy, runtime.events, runtime.clock), places.listing)
        self.handles = Handles(plugin, self.stores)
        self.keeper = Maintenance(
            self.stores, lambda: settings.eviction(runtime.settings()), self.handles.let_go
        )
        self.survey = HealthCheck(self.stores, self.handles.let_go)
        # Held while the stores change hands, so that stock loads none before its checkpoint is written.
        self.handover = RLock()
        self.serving = False
        self._stopped: Event | None = None
        self._embedding: dict[Store, Future[None]] = {}
        self._last_run = {"health": -inf, "archive": -inf}

    def patches(self) -> Sequence[Patch]:
        return (*Seams(self).patches(), backup.patch(self))

    def start(self) -> None:
        self._stopped = stopped = Event()
        self._last_run = dict.fromkeys(self._last_run, -inf)
        self.follow_settings()
        chores = {"upkeep": (self._upkeep, UPKEEP_SECONDS), "survey": (self._survey, SURVEY_SECONDS)}
        for name, chore in chores.items():
            Thread(
                target=self._repeat, args=(*chore, stopped), name=f"{a0.NAME} store {name}", daemon=True
            ).start()

    def stop(self) -> None:
        if self._stopped:
            self._stopped.set()
        self._stopped = None
        self.follow_settings()

    def follow_settings(self) -> bool:
        """Take the stores over or hand them back, and say whether the ledger serves them."""
        with self.handover:
            on = self._stopped is not None and self.runtime.settings().ledger_enabled
            wanted = bool(on and self.plugin.registry.is_applied("ledger"))
            if wanted and not self.serving:
                if not self.handles.take_over():
                    return False  # The upkeep thread tries again.
                self.stores.take_over()
            elif self.serving and not wanted:
                self.stores.hand_back()
                self.handles.let_go_of_all()
            self.serving = wanted
            if wanted:
                self.handles.displace_stock()
            return wanted

    def hand_back_leftovers(self) -> None:
        """For a plugin that was off since boot: what a kill left in a ledger, and the archived stores."""
        with self.handover:
            self.stores.take_over()
            self.stores.hand_back()
            self.handles.displace_stock()

    def _repeat(self, chore: Callable[[], bool | None], interval: float, stopped: Event) -> None:
        pause = UPKEEP_SECONDS
        while not stopped.wait(pause):
            pause = interval
            with self.runtime.events.contained("store chores"):
                pause = 0.002 if chore() else pause

    def _upkeep(self) -> bool:
        if not self.follow_settings():
            return False
        for store in self.stores.loaded():
            backfill, job = store.residence.backfill, self._embedding.get(store)
            if backfill and backfill.due and (job is None or job.done()):
                # A hung embedder must not hold up checkpoints, or another store's embedding.
                work = partial(self._embed, store, backfill)
                self._embedding[store] = self.runtime.bulkhead.submit(
                    f"backfill {store.name}", store.name, work
                )
        return self.keeper.step()

    def _embed(self, store: Store, backfill: Backfill) -> None:
        events, generation = self.runtime.events, backfill.session.view.space.generation
        current_work.set(Work(store.name, self.runtime.settings()))
        with events.contained("backfill"):
            try:
                with plain_errors(store.name):
                    while backfill.step():
                        events.emit(Recovered("store_backfill", store.name))
            except StoreError as error:
                backfill.rest()
                events.emit(Problem("store_backfill", store.name, "Vectors cannot be saved", str(error)))
            if backfill.session.view.space.generation != generation:
                self.handles.drop_old_model(store)
                self.runtime.memory.reset(store.name)  # The old model's failures say nothing of the new one.

    def _survey(self) -> None:
        current = self.runtime.settings()
        if not self.serving:
            return
        if self._is_due("health", current.health_probe_interval_sec):
            self.policy.warn_of_bad_folders()
            self.survey.check(settings.limits(current))
        if current.quarantine_enabled and self._is_due("archive", current.quarantine_scan_interval_sec):
            self.survey.archive_unused(current.quarantine_max_age_days)

    def _is_due(self, chore: str, interval: float) -> bool:
        due = self.runtime.clock() - self._last_run[chore] >= interval
        if due:
            self._last_run[chore] = self.runtime.clock()
        return due

    async def answer(self, request: object) -> dict[str, Any]:
        return await actions.answer(self, request)

    def stats(self) -> dict[str, Any]:
        return stats.sections(self)
