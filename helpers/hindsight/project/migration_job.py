"""The one migration that runs inside Agent Zero at a time."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import asdict
from threading import Lock
from typing import Any

from ...core.events import Problem, Recovered
from ...core.outcomes import Outcome, PlainError
from ...store.records import Record
from ..workspace import Workspace
from .memory import ProjectMemory, Projects
from .migration import Migration, Progress, plan
from .standalone import require_usable

MOST_NAMED = 5


class MigrationJob:
    def __init__(self, memory: ProjectMemory) -> None:
        self._memory = memory
        self._lock = Lock()
        self._last: tuple[str, Progress, Future[str]] | None = None
        self._by_store: dict[str, tuple[str, Progress, Future[str]]] = {}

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
            if not progress.dry_run:
                services.backend.events.emit(_outcome(store, progress, summary.detail))
            return summary.detail

        with self._lock:
            if self._last and not self._last[2].done():
                raise PlainError(f"the store {self._last[0]} is being migrated; wait for it, or cancel it")
            self._last = self._by_store[store] = store, progress, self._memory.submit(work)

    def cancel(self) -> None:
        if not (self._last and not self._last[2].done() and self._last[2].cancel()):
            raise PlainError("no migration is running")

    def snapshot(self) -> dict[str, Any]:
        """The newest `migration`, and each store's."""
        each = {store: _shown(*job) for store, job in self._by_store.copy().items()}
        return {"migration": self._last and _shown(*self._last), "migrations": each}


def _shown(store: str, progress: Progress, future: Future[str]) -> dict[str, Any]:
    if not future.done() or future.cancelled():
        state, error = "cancelled" if future.cancelled() else "running", ""
    else:
        error = type(future.exception()).__name__ if future.exception() else future.result()
        state = "failed" if error else "done"
    return {"store": store, "state": state, "error": error, **asdict(progress)}


def _outcome(store: str, progress: Progress, failure: str) -> Problem | Recovered:
    if not failure:
        return Recovered("hindsight_migration", store)
    refused = [f"Memory {key}: {reason.rstrip('.')}." for key, reason in progress.failures.items()]
    message = " ".join([f"Store '{store}' was not copied whole. {failure}", *refused[:MOST_NAMED]])
    return Problem("hindsight_migration", store, "A migration to Hindsight is incomplete", message)
