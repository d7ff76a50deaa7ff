"""Writes the event stream to a rotating JSON Lines file. Emitters only append to a list in memory."""

import json
import os
import re
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import fields
from datetime import UTC, datetime
from logging import LogRecord, makeLogRecord
from logging.handlers import RotatingFileHandler
from pathlib import Path
from threading import Lock

from ..core.events import (
    Counted,
    Event,
    EventStream,
    InternalError,
    Noted,
    Problem,
    RecallStarted,
    Recovered,
    Written,
)
from ..core.features.monitoring import LEVELS
from ..core.redaction import redact_data
from ..core.settings import Settings
from ..core.text import well_formed
from ..guards.bulkhead import Bulkhead
from ..host.area import Area

FILE_NAME = "memory_hardening.jsonl"
MOST_WAITING = 10_000
_FAILURES = ("timeout", "failed", "rejected", "retrying", "skipped_breaker", "skipped_throttled")


def level_of(event: Event) -> str:
    outcome = getattr(event, "outcome", None)
    if isinstance(event, Problem):
        return event.severity
    if isinstance(event, InternalError) or outcome == "parked":
        return "error"
    if isinstance(event, Counted | Noted | RecallStarted | Written):
        return "debug"
    if outcome is None:
        return "info"
    return "warning" if outcome in _FAILURES else "util"


class _RotatingFile(RotatingFileHandler):
    def handleError(self, record: LogRecord) -> None:
        raise  # The write's error, which logging would only print.


class FileLog(Area):
    def __init__(
        self, root: Path, settings: Callable[[], Settings], threads: Bulkhead, events: EventStream
    ) -> None:
        self._root = root
        self._settings = settings
        self._threads = threads
        self._events = events
        self._waiting: deque[tuple[float, str, Event]] = deque()
        self._dropped = 0
        self._open: set[tuple[str, str]] = set()
        self._writing = Lock()
        self._flush: Future[None] | None = None
        self._troubles: dict[str, str] = {}
        events.subscribe(self._note)

    def tick(self) -> None:
        if self._waiting and (self._flush is None or self._flush.done()):
            self._flush = self._threads.submit("file log", "", self.flush)

    def stop(self) -> None:
        self.flush()

    def flush(self) -> None:
        with self._writing, self._events.contained("file log"):
            lines = [_line(*self._waiting.popleft()) for _ in range(len(self._waiting))]
            if not lines:
                return
            dropped, self._dropped = self._dropped, 0
            try:
                self._append(self._folder(), lines)
                self._report("file_log", "")
            except OSError as error:
                dropped += len(lines)
                self._report("file_log", f"It cannot be written: {error}.")
            if dropped:
                self._events.emit(Counted("file_log", "dropped", dropped))

    def _note(self, event: Event) -> None:
        settings = self._settings()
        if not settings.file_log_enabled or getattr(event, "section", None) == "file_log":
            return
        if isinstance(event, Problem) and not event.passing:
            self._open.add((event.kind, event.scope))
        elif isinstance(event, Recovered):
            if (event.kind, event.scope) not in self._open:
                return  # Parts say this after every success.
            self._open.discard((event.kind, event.scope))
        if LEVELS.index(level := level_of(event)) < LEVELS.index(settings.file_log_level):
            return
        if len(self._waiting) < MOST_WAITING:
            self._waiting.append((time.time(), level, event))
        else:
            self._dropped += 1

    def _folder(self) -> Path:
        base = (self._root / (os.environ.get("A0_LOGS_DIR") or "usr/logs")).resolve()
        typed = self._settings().file_log_dir.replace("\0", "")
        folder = (self._root / typed).resolve() if typed else base
        inside = folder.is_relative_to(base)
        self._report(
            "file_log_dir", "" if inside else f"file_log_dir must lie under {base}; using that folder."
        )
        return folder if inside else base

    def _append(self, folder: Path, lines: list[str]) -> None:
        """Opens the file each time, so that changed settings apply and a deleted file comes back."""
        folder.mkdir(parents=True, exist_ok=True)
        size, kept = self._settings().file_log_max_bytes, self._settings().file_log_backup_count
        with closing(_RotatingFile(folder / FILE_NAME, maxBytes=size, backupCount=kept)) as file:
            for line in lines:
                file.emit(makeLogRecord({"msg": line}))

    def _report(self, kind: str, trouble: str) -> None:
        """Only changes, because each event is itself a line to write."""
        if self._troubles.get(kind, "") != trouble:
            self._troubles[kind] = trouble
            self._events.emit(
                Problem(kind, "", "Check the file log", trouble) if trouble else Recovered(kind, "")
            )


def _line(at: float, level: str, event: Event) -> str:
    name = re.sub(r"(?<=.)(?=[A-Z])", "_", type(event).__name__).lower()
    values = {field.name: getattr(event, field.name) for field in fields(event)}
    if not isinstance(event, Counted):  # Most lines, and made of our own constants.
        values = {key: redact_data(well_formed(v) if type(v) is str else v)[0] for key, v in values.items()}
    moment = datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": moment, "level": level, "event": name, **values}, default=str)
