"""Project memory's state on the backend's loop, and the tasks that no turn waits for."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import asdict
from functools import partial
from typing import Any, TypeVar

from ...guards.bulkhead import Bulkhead
from ..backend import Hindsight, Parts
from ..database import contained
from ..loop import result_of
from ..workspace import Workspace
from .git import Git, GitError
from .handoff import Handoffs
from .history import Ingestion, ingest, wants_history
from .layout import Repository
from .pages import Pages
from .services import Services, Summary
from .survey import AskModel, survey

T = TypeVar("T")
RETRY_SECONDS = 300.0
"""How long a task that failed rests, unless a new chat asks for it."""
Key = tuple[str, str, str]
"""Server, bank and project."""


class Projects:
    """Every project's state and tasks. Built anew when the backend restarts; touched only on its loop."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self.handoffs = Handoffs(services)
        self.pages = Pages(services)
        self.ingestions: dict[Key, Ingestion] = {}
        self._running: dict[tuple[str, Key], asyncio.Task[None]] = {}
        self._done: dict[tuple[str, Key], object] = {}
        self._failed_at: dict[tuple[str, Key], float] = {}

    def key(self, workspace: Workspace) -> Key:
        target = self.services.parts.banks.target(workspace)
        return target.server, target.bank, target.project

    def ingestion(self, workspace: Workspace) -> Ingestion:
        return self.ingestions.get(self.key(workspace), Ingestion())

    async def has_history(self, workspace: Workspace, repository: Repository) -> bool:
        """Up to the commit that is checked out now."""
        state = self.ingestion(workspace)
        return state.complete and state.head == await self.services.blocking(Git(repository).head)

    async def start_tasks(
        self, workspace: Workspace, chat: str, ask: AskModel | None, *, new_chat: bool
    ) -> None:
        """Starts each task that is due. Without `ask` there is no survey."""
        settings, services = workspace.settings, self.services
        if new_chat:
            self._failed_at.clear()
        if self.pages.wants_starting_set(workspace):
            self._begin("page_set_up", workspace, chat, True, partial(self.pages.start, workspace))
        surveys = ask if settings.hindsight_survey_enabled and settings.hindsight_retain_enabled else None
        reads_git = wants_history(workspace) or surveys
        if not (reads_git and (repository := await services.repository(workspace))):
            return
        try:
            head = await services.blocking(Git(repository).head)
        except GitError as error:
            self._begin("git_history", workspace, chat, object(), partial(_fail, error))
            return
        if wants_history(workspace):
            limits = (
                settings.hindsight_git_ingest,
                settings.hindsight_seed_limit,
                settings.hindsight_git_diff_limit,
            )
            work = partial(self._ingest, workspace, repository, head)
            self._begin("git_history", workspace, chat, (repository, head, limits), work)
        if surveys and head:
            work = partial(survey, services, workspace, repository, head, surveys)
            self._begin("survey", workspace, chat, (head, settings.hindsight_survey_refresh_commits), work)

    def _begin(
        self,
        action: str,
        workspace: Workspace,
        chat: str,
        goal: object,
        work: Callable[[Summary], Awaitable[None]],
    ) -> None:
        """Unless the task is running, has reached `goal` before, or has just failed."""
        name, clock = (action, self.key(workspace)), self.services.backend.clock
        resting = clock() - self._failed_at.get(name, -math.inf) < RETRY_SECONDS
        if name in self._running or self._done.get(name) == goal or resting:
            return

        async def run() -> None:
            with self.services.recorded(action, workspace, chat) as summary:
                await work(summary)
                self._done[action, self.key(workspace)] = goal
            if summary.outcome:
                self._failed_at[action, self.key(workspace)] = clock()
            del self._running[name]

        self._running[name] = asyncio.create_task(run())

    async def _ingest(
        self, workspace: Workspace, repository: Repository, head: str, summary: Summary
    ) -> None:
        await self.services.reach(workspace, waited_for=False)  # Settles the bank, which is part of the key.
        state = Ingestion(head=head)
        self.ingestions = {**self.ingestions, self.key(workspace): state}
        await ingest(self.services, workspace, repository, state, summary)


async def _fail(error: Exception, _: Summary) -> None:
    raise error


class ProjectMemory:
    def __init__(self, backend: Hindsight, threads: Bulkhead) -> None:
        self.backend = backend
        self.threads = threads
        self._projects: Projects | None = None

    def submit(self, work: Callable[[Projects], Awaitable[T]]) -> Future[T]:
        """From any thread. Pieces of work start in the order of submission."""

        async def with_projects(parts: Parts) -> T:
            if not self._projects or self._projects.services.parts is not parts:
                self._projects = Projects(Services(self.backend, parts, self.threads))
            return await work(self._projects)

        return self.backend.submit(with_projects)

    async def run(self, work: Callable[[Projects], Awaitable[T]]) -> T:
        return await result_of(self.submit(work))

    def begin(self, work: Callable[[Projects], Awaitable[None]]) -> Future[None]:
        """`submit` for work whose result nobody reads."""

        def check(done: Future[None]) -> None:
            if not done.cancelled() and isinstance(done.exception(), Exception):
                with contained(self.backend.events, "project memory"):
                    done.result()

        future = self.submit(work)
        future.add_done_callback(check)
        return future

    def close_chat(self, chat: str) -> None:
        async def close(projects: Projects) -> None:
            projects.handoffs.close(chat)

        self.begin(close)

    def ingestions(self) -> dict[str, dict[str, Any]]:
        """By bank, from memory alone."""
        states = self._projects.ingestions if self._projects else {}
        return {bank: asdict(state) for (_, bank, _), state in states.items()}
