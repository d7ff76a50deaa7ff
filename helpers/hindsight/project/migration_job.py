"""The one migration that runs inside Agent Zero at a time."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import asdict
from threading import Lock
from typing import Any

from ...core.events import Problem
from ...core.outcomes import Outcome, PlainError
from ...store.records import Record
from ..workspace import Workspace
from .memory import ProjectMemory, Projects
from .migration import Migration, Progress, plan
from .standalone import require_usable


class MigrationJob:
    def __init__(self, memory: ProjectMemory) -> None:
        self._memory = memory
        self._lock = Lock()
        self._last: tuple[str, Progress, Future[str]] | None = None

    def start(
        self,
        store: str,
        records: Callable[[], Iterable[Record]],
        workspace: Workspace,
        progress: Progress,
        *,
        knowledge: bool,
    ) -> None:
        require_usable(workspace, progress.bank)

        async def work(projects: Projects) -> str:
            services, parts = projects.services, projects.services.parts
            with services.recorded("migration", workspace, "") as summary:
                planned = await services.blocking(lambda: plan(records(), workspace, knowledge=knowledge))
                await Migration(parts.client, parts.banks, parts.missions, workspace, progress).run(planned)
                summary.items = progress.copied
                if progress.failed:
                    summary.outcome = Outcome.FAILED
                    summary.detail = f"The server refused {progress.failed:,} memories."
            parts.recaller.invalidate(progress.bank)
            if summary.detail:
                title = "A migration to Hindsight is incomplete"
                services.backend.events.emit(
                    Problem("hindsight_migration", store, title, summary.detail, passing=True)
                )
            return summary.detail

        with self._lock:
            if self._last and not self._last[2].done():
                raise PlainError(f"the store {self._last[0]} is being migrated; wait for it, or cancel it")
            self._last = store, progress, self._memory.submit(work)

    def cancel(self) -> None:
        if not (self._last and not self._last[2].done() and self._last[2].cancel()):
            raise PlainError("no migration is running")

    def snapshot(self) -> dict[str, Any] | None:
        if not self._last:
            return None
        store, progress, future = self._last
        if not future.done() or future.cancelled():
            state, error = "cancelled" if future.cancelled() else "running", ""
        else:
            error = type(future.exception()).__name__ if future.exception() else future.result()
            state = "failed" if error else "done"
        return {"store": store, "state": state, "error": error, **asdict(progress)}
