"""Snapshots inside the host: their schedule, their section of `stats`, and their route."""

from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from ...guards.right_of_way import RightOfWay
from ...hindsight.backend import Hindsight
from ...hindsight.database import FILE_NAME
from ...runtime import Runtime
from ...store.backup.schedule import Schedule
from ...store.backup.take import Taken, take
from ...store.folder import Folder
from .. import a0
from ..answers import answering
from ..area import Area
from ..stores import StoresArea, places
from .route import BackupRoute

# For so long a snapshot gives way to turns. No longer, because a ledger's log grows while it is read.
PATIENCE_SECONDS = 10


class BackupArea(Area):
    def __init__(self, runtime: Runtime, stores: StoresArea, hindsight: Hindsight) -> None:
        self._runtime, self._stores = runtime, stores.stores
        self._schedule = Schedule(stores.stores.env, runtime.settings, self._take)
        self._job: Future[None] | None = None
        self._turns = RightOfWay(runtime.clock)
        self.answer = answering(BackupRoute(runtime, self._schedule, stores, hindsight).answer)

    def start(self) -> None:
        self._schedule.start()

    def tick(self) -> None:
        self._schedule.watch()
        if (self._job is None or self._job.done()) and self._schedule.is_due():
            self._job = self._runtime.bulkhead.submit("backup", "schedule", self._step)

    def on_turn(self, agent: a0.Agent) -> None:
        self._turns.claim()

    def on_prompt_built(self, agent: a0.Agent, **_: Any) -> None:
        self._turns.claim()

    def _step(self) -> None:
        with self._runtime.events.contained("backup"):
            self._schedule.step()

    def _take(self, folder: Path) -> Taken:
        def is_loaded(place: Folder) -> bool:
            return any(store.path == place.path.resolve() for store in self._stores.loaded())

        runtime = self._runtime
        limit = runtime.settings().backup_max_mb << 20
        pause = partial(self._turns.give, runtime.clock() + PATIENCE_SECONDS)
        outbox = runtime.data_dir / FILE_NAME
        return take(folder, places.listing(), outbox, self._stores.env, limit, is_loaded, pause)

    def stats(self) -> dict[str, Any]:
        return {"backup": self._schedule.stats()}
