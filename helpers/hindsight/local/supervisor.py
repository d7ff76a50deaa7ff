"""Looks after the local server while the plugin runs, on threads that no chat waits for."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import Any, TypeVar

from ...core.events import Problem, Recovered
from ...core.outcomes import PlainError
from ...core.programs import Cancelled
from ...guards.bulkhead import Bulkhead
from ..backend import Hindsight, Parts
from .server import NOT_INSTALLED, LocalServer

T = TypeVar("T")
ROUND_SECONDS = 3.0
INSTALL_END_SECONDS = 10.0
OFF = {
    "state": "off",
    "message": "The local server is switched off (hindsight_local_enabled).",
    "url": None,
    "pid": None,
    "failures": 0,
}
_TITLE = "The local Hindsight server is not running"


@dataclass
class Supervisor:
    """`server` gives one with the global settings and secrets as they are now. `has_folder` is quick."""

    backend: Hindsight
    threads: Bulkhead
    server: Callable[[], LocalServer]
    has_folder: Callable[[], bool]

    def __post_init__(self) -> None:
        self._events = self.backend.events
        self._round: Future[None] | None = None
        self._next_round = 0.0
        self._watched: LocalServer | None = None
        self._install: tuple[Future[None], Event] | None = None
        self._tidied = False
        self.status: dict[str, Any] = OFF

    def tick(self) -> None:
        wanted = self.backend.settings().hindsight_local_enabled or self._watched
        wanted = wanted or (not self._tidied and self.has_folder())
        if wanted and self.backend.clock() >= self._next_round and (not self._round or self._round.done()):
            self._next_round = self.backend.clock() + ROUND_SECONDS
            self._round = self.threads.submit("local server watch", "", self._look)

    def close(self) -> None:
        """A plugin that is switched off leaves no server and no installer behind."""
        if self._round:
            self._round.result()
        self._tidied = False
        self._let_go()

    async def act(self, action: str, lines: int = 100) -> dict[str, Any]:
        """`install` and `start` only begin; `status` tells how they go."""
        if action in ("start", "stop") and not self.backend.settings().hindsight_local_enabled:
            raise PlainError(str(OFF["message"]))
        if action == "logs":
            return {"log": await self._run(lambda server: server.logs(lines))}
        if action == "stop":
            return self._note(await self._run(LocalServer.stop))
        status = await self._run(LocalServer.status)
        if action == "status":
            return self._note(status)
        if status["state"] == "installing":
            raise PlainError("Hindsight is being installed.")
        if action == "start" and status["state"] == "not_installed":
            raise PlainError(NOT_INSTALLED)
        if action == "start" and status["state"] in ("running", "external", "starting"):
            return status
        if status["pid"]:
            raise PlainError("Stop the local server before you install it again.")
        return self._begin(action, status)

    def _begin(self, action: str, status: dict[str, Any], *, as_before: bool = False) -> dict[str, Any]:
        state, message = {
            "install": ("installing", "Hindsight is being installed, which takes a few minutes."),
            "start": ("starting", "The local server is starting, which can take a minute."),
        }[action]
        self.status = begun = status | {"state": state, "message": message}
        if action == "start":
            self.threads.submit("local server", action, lambda: self._finish(action, LocalServer.start))
        elif not self._is_installing():
            work = partial(LocalServer.install, cancel=(cancel := Event()), as_before=as_before)
            done = self.threads.submit("local server", action, lambda: self._finish(action, work))
            self._install = done, cancel
        return begun

    def _is_installing(self) -> bool:
        return bool(self._install and not self._install[0].done())

    async def _run(self, work: Callable[[LocalServer], T]) -> T:
        done = self.threads.submit("local server", "", lambda: work(self.server()))
        return await asyncio.wrap_future(done)

    def _finish(self, action: str, work: Callable[[LocalServer], object]) -> None:
        with self._events.contained("local server"):
            server = self.server()
            try:
                work(server)
                self._note(server.status())
            except Cancelled:
                self._note(OFF)
            except PlainError as error:
                state = "not_installed" if action == "install" else "crashed"
                self.status = self.status | {"state": state, "message": str(error)}
                title = f"The local Hindsight server did not {action}"
                self._events.emit(Problem(f"hindsight_local_{action}", "", title, str(error), "error", True))

    def _look(self) -> None:
        with self._events.contained("local server"):
            settings, server = self.backend.settings(), self.server()
            moved = self._watched and self._watched.home.path != server.home.path
            try:
                if moved or (self._watched and not settings.hindsight_local_enabled):
                    self._let_go()
                if moved or not self._tidied:
                    self._tidy(server)
                if settings.hindsight_local_enabled:
                    self._watched = server
                    look = server.keep_running if settings.hindsight_local_auto_start else server.status
                    status = look()
                    # A new container has the database and no programs. One try, which the user can repeat.
                    lost = status["state"] == "not_installed" and not self._install and server.has_database
                    if lost and settings.hindsight_local_auto_start:
                        self._begin("install", status, as_before=True)
                    else:
                        self._note(status)
            except PlainError as error:
                self._note(OFF | {"state": "crashed", "message": str(error)})

    def _tidy(self, server: LocalServer) -> None:
        self._tidied = True
        try:
            server.tidy()
        except PlainError as error:
            title = "The local Hindsight server's files could not be put in order"
            self._events.emit(Problem("hindsight_local_files", "", title, str(error), "error", True))

    def _let_go(self) -> None:
        install, self._install = self._install, None
        if install:
            install[1].set()
            wait([install[0]], INSTALL_END_SECONDS)
        watched, self._watched = self._watched, None
        if watched:
            watched.stop(hold=False)
            self._note(OFF)

    def _note(self, status: dict[str, Any]) -> dict[str, Any]:
        before, self.status = self.status, status
        if before["message"] == status["message"]:
            return status
        enabled = self.backend.settings().hindsight_local_enabled
        if enabled and status["state"] in ("crashed", "not_installed"):
            self._events.emit(Problem("hindsight_local", "", _TITLE, status["message"], "error"))
        elif status["state"] != "starting":
            self._events.emit(Recovered("hindsight_local", ""))
        if status["state"] == "running" and before["state"] == "starting":
            # What failed while it was starting must not wait out a cooldown.
            self.backend.chain.forget()
            self.backend.submit(_deliver_now)
        return status


async def _deliver_now(parts: Parts) -> None:
    parts.sender.try_now()
