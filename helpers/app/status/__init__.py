"""The status' area: gathers the state that the verdict rests on, and keeps a copy of it on disk."""

from collections.abc import Callable
from dataclasses import fields
from threading import Lock
from typing import Any

import psutil

from ...core.events import Counted, Event, Problem
from ...host.area import Area
from ...host.config import check_scope
from ...host.scopes import Scopes
from ...host.stores import StoresArea
from ...report import status_file, verdict
from ...report.last_outcomes import LastOutcomes
from ...report.notices import Notices
from ...runtime import Runtime
from .retries import Retries

READ_SETTINGS_EVERY_SECONDS = 10


class StatusArea(Area):
    def __init__(
        self,
        runtime: Runtime,
        scopes: Scopes,
        notices: Notices,
        stores: StoresArea,
        stats: Callable[[], dict[str, Any]],
    ) -> None:
        self._runtime, self._scopes, self._notices, self._stats = runtime, scopes, notices, stats
        self._settings_due_at = 0.0
        self._process = psutil.Process()
        self._outcomes = LastOutcomes(runtime.events.emit)
        self.retries = Retries(runtime, scopes, stores, self._outcomes)
        self._saved: status_file.SavedStatus | None = None
        self._saving = Lock()  # Only leaf locks are taken under it.
        runtime.events.subscribe(self._outcomes)
        runtime.events.subscribe(self._save_a_loss)

    def of(self, stats: dict[str, Any]) -> dict[str, Any]:
        """The `status` section, from the others."""
        runtime, notices = self._runtime, self._notices.snapshot()
        status = verdict.status(
            stats, runtime.chains, self._outcomes.problems, notices["problems"], runtime.settings()
        )
        word = status["verdict"] if self._scopes.running else "off"
        # Released programs know three states.
        return notices | status | {"verdict": word, "state": "degraded" if word == "attention" else word}

    def is_on_in(self, project: str, profile: str) -> bool:
        """Blocks."""
        check_scope(project, profile)
        return self._scopes.read(project, profile) is not None

    def start(self) -> None:
        self._runtime.bulkhead.submit("status", "", self._save)

    def tick(self) -> None:
        if (now := self._runtime.clock()) >= self._settings_due_at:
            self._settings_due_at = now + READ_SETTINGS_EVERY_SECONDS
            self._scopes.refresh_all()
        self.retries.tick()
        self._save()

    def stop(self) -> None:
        self._save("off")

    def _save_a_loss(self, event: Event) -> None:
        if isinstance(event, Problem) and event.kind in status_file.LASTING:
            self._runtime.bulkhead.submit("status", "", self._save)

    def _save(self, word: verdict.Verdict | None = None) -> None:
        folder = self._runtime.data_dir
        with self._saving:
            if self._saved is None:
                self._saved = status_file.read(folder)
                for found in self._saved.lasting:
                    problem = Problem(**{field.name: found[field.name] for field in fields(Problem)})
                    self._notices.reopen(problem, found["since"])
            status = self._stats()["status"]
            now = status_file.SavedStatus(
                pid=self._process.pid,
                started_at=self._process.create_time(),
                verdict=word or status["verdict"],
                problems=status["problems"],
            )
            if now != self._saved:
                try:
                    status_file.write(folder, now)
                    self._saved = now
                except OSError:  # The stores report a failing disk. This is tried again at the next tick.
                    self._runtime.events.emit(Counted("status_file", "write_failures"))
