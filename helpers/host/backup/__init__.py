"""Snapshots inside the host: their schedule, their section of `stats`, and their route."""

from concurrent.futures import Future
from pathlib import Path
from typing import Any

from ...hindsight.backend import Hindsight
from ...hindsight.database import FILE_NAME
from ...runtime import Runtime
from ...store.backup.schedule import Schedule
from ...store.backup.take import Taken, take
from ...store.folder import Folder
from ..answers import answering
from ..area import Area
from ..stores import StoresArea, places
from .route import BackupRoute


class BackupArea(Area):
    def __init__(self, runtime: Runtime, stores: StoresArea, hindsight: Hindsight) -> None:
        self._runtime, self._stores = runtime, stores.stores
        self._schedule = Schedule(stores.stores.env, runtime.settings, self._take)
        self._job: Future[None] | None = None
        self.answer = answering(BackupRoute(runtime, self._schedule, stores, hindsight).answer)

    def start(self) -> None:
        self._schedule.start()

    def tick(self) -> None:
        self._schedule.watch()
        if (self._job is None or self._job.done()) and self._schedule.is_due():
            self._job = self._runtime.bulkhead.submit("backup", "schedule", self._step)

    def _step(self) -> None:
        with self._runtime.events.contained("backup"):
            self._schedule.step()

    def _take(self, folder: Path) -> Taken:
        def is_loaded(place: Folder) -> bool:
            return any(store.path == place.path.resolve() for store in self._stores.loaded())

        runtime = self._runtime
        limit = runtime.settings().backup_max_mb << 20
        return take(
            folder, places.listing(), runtime.data_dir / FILE_NAME, self._stores.env, limit, is_loaded
        )

    def stats(self) -> dict[str, Any]:
        return {"backup": self._schedule.stats()}
