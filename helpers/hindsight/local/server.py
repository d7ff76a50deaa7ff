"""The local server's life. All state is in its folder, so any number of threads and processes may call."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from ...core.outcomes import PlainError
from ...core.settings import Settings
from ..workspace import Workspace
from . import postgres, process
from .diagnosis import diagnose
from .home import Account, Home, shorten, tail
from .install import install, is_installing
from .move_out import leftovers, move_out

FIRST_BACKOFF = 10.0
MOST_FAILURES = 5
STEADY_SECONDS = 600
"""A server that has run this long starts its count of failures anew."""
POLL_SECONDS = 0.25
NOT_INSTALLED = "Hindsight is not installed on this machine. Install it from the plugin's dashboard."


class Record(BaseModel):
    """The server that we started, and how the last ones ended."""

    pid: int = 0
    port: int = 0
    started_at: float = 0
    folder: str = ""
    """Where its programs lay at the start, which its command still names after a move."""
    log_start: int = 0
    setup: str = ""
    """A digest of what it was started with."""
    answered: bool = False
    unwell_since: float = 0
    failures: int = 0
    failed_at: float = 0
    reason: str = ""
    held: bool = False
    """The user stopped it, so it does not start by itself."""

    @property
    def next_try(self) -> float:
        return self.failed_at + FIRST_BACKOFF * 3.0 ** (self.failures - 1) if self.failures else 0


class LocalServer:
    """Every method blocks, and raises `PlainError` when it cannot do what was asked."""

    def __init__(
        self,
        root: Path,
        settings: Settings,
        secrets: Mapping[str, str],
        key_variable: str = "",
        now: Callable[[], float] = time.time,
    ) -> None:
        self.home = Home.of(root, settings)
        self._settings, self._secrets, self._now = settings, secrets, now
        self._given = process.given_secrets(settings, secrets)
        self._workspace = Workspace(settings, secrets={**self._given, **secrets}, key_variable=key_variable)
        self.key = self._workspace.own_key
        self._port: int = settings.hindsight_local_port

    def install(self, cancel: Event | None = None, *, as_before: bool = False) -> None:
        settings = self._settings
        if self._read().pid and self.status()["pid"]:
            raise PlainError("Stop the local server before you install it again.")
        account = Account.named(settings.hindsight_local_user)
        packages, python = settings.hindsight_local_packages, settings.hindsight_local_python
        clean, cancel = self._workspace.clean, cancel or Event()
        with _plain_errors():
            install(self.home, python, packages, account, clean, cancel, as_before=as_before)
        with self.locked() as record:
            record.failures = 0

    @property
    def has_database(self) -> bool:
        return bool(postgres.instances(self.home) or postgres.archives(self.home))

    def tidy(self) -> None:
        """Finish what an update of the plugin or a Restore has left to do."""
        if leftovers(self.home) or postgres.archives(self.home) or self.home.held.exists():
            with self.locked() as record, self.interrupted(record):
                self._put_in_order()

    def _put_in_order(self) -> None:
        postgres.put_back(self.home)
        move_out(self.home)
        postgres.unpack(self.home)

    @contextmanager
    def interrupted(self, record: Record) -> Iterator[None]:
        """Inside `locked`. The server is stopped, and started again afterwards if it ran."""
        ran = record.pid
        self._end(record)
        try:
            yield
        finally:
            if ran:
                self._launch(record)

    def status(self) -> dict[str, Any]:
        with self.locked() as record:
            return self._describe(record)

    def start(self) -> dict[str, Any]:
        """Reuse a healthy server or start one, and wait until it is healthy."""
        with self.locked() as record:
            record.held = False
            if not record.pid and not process.is_healthy(self._port):
                record.failures = 0
                self._launch(record)
        while (status := self.status())["state"] == "starting":
            time.sleep(POLL_SECONDS)
        if status["state"] not in ("running", "external"):
            raise PlainError(status["message"])
        return status

    def keep_running(self) -> dict[str, Any]:
        """One round of auto-start. Changed settings take effect, and end a backoff."""
        with self.locked() as record:
            if record.held or not self._installed:
                return self._describe(record)
            shorten(self.home.log)
            if record.setup != self._setup() or (record.pid and postgres.archives(self.home)):
                self._end(record)
                record.failures = 0
            due = record.failures < MOST_FAILURES and self._now() >= record.next_try
            if due and not record.pid and not process.is_healthy(self._port):
                self._launch(record)
            return self._describe(record)

    def stop(self, *, hold: bool = True) -> dict[str, Any]:
        """Ends only what we started. With `hold`, it stays stopped until the next `start`."""
        with self.locked() as record:
            if hold and not record.pid and process.is_healthy(self._port):
                raise PlainError(
                    f"The server on port {self._port} was not started here, and is left running."
                )
            self._end(record)
            record.failures, record.held = 0, hold or record.held
            return self._describe(record)

    def logs(self, lines: int) -> str:
        """The server's, or until it is installed pip's."""
        with _plain_errors():
            text = tail(self.home.log if self.home.installed else self.home.install_log)
        return "\n".join(self._workspace.clean(text).splitlines()[-lines:])

    @contextmanager
    def locked(self) -> Iterator[Record]:
        """The record, brought up to date. With nothing installed, looking creates no folder."""
        if not self.home.path.is_dir():
            if not self.home.installed:
                yield Record()
                return
            with _plain_errors():
                self.home.create()
        with _plain_errors(), FileLock(self.home.lock):
            record = self._read()
            try:
                self._review(record)
                yield record
            finally:
                if record != self._read():  # A Restore may have overwritten it.
                    aside = self.home.record.with_suffix(".new")
                    aside.write_text(record.model_dump_json())
                    aside.replace(self.home.record)

    @property
    def _installed(self) -> bool:
        return self.home.installed or Home(self.home.path).installed  # The latter has yet to move out.

    def _read(self) -> Record:
        try:
            return Record.model_validate_json(self.home.record.read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            return Record()

    def _review(self, record: Record) -> None:
        if not record.pid:
            return
        limit, age = self._settings.hindsight_local_start_timeout_seconds, self._now() - record.started_at
        if not process.find(record.pid, self._launched(record).program):
            record.failures = 0 if record.answered and age > STEADY_SECONDS else record.failures
            self._fail(record, diagnose(self._workspace.clean(tail(self.home.log, record.log_start))))
        elif process.is_healthy(record.port):
            record.answered, record.unwell_since = True, 0
        else:
            record.unwell_since = record.unwell_since or self._now()
            if self._now() - record.unwell_since > limit:
                advice = "See its log, or raise hindsight_local_start_timeout_seconds."
                self._fail(record, f"It was not healthy within {limit:g} s. {advice}")

    def _launched(self, record: Record) -> Home:
        return Home(Path(record.folder)) if record.folder else self.home

    def _fail(self, record: Record, reason: str) -> None:
        self._end(record)
        record.failures, record.failed_at, record.reason = record.failures + 1, self._now(), reason

    def _end(self, record: Record) -> None:
        if record.pid:
            process.end_with_children(process.find(record.pid, self._launched(record).program))
            process.end_database(self.home, self._launched(record))
        record.pid = 0

    def _setup(self) -> str:
        settings = vars(self._settings)
        names = ("port", "user", "variables", "llm_provider", "llm_model", "llm_base_url")
        chosen = [settings[f"hindsight_local_{name}"] for name in names]
        return hashlib.sha256(json.dumps([chosen, self._given, self.key]).encode()).hexdigest()[:8]

    def _launch(self, record: Record) -> None:
        home, settings = self.home, self._settings
        if not self._installed:
            raise PlainError(NOT_INSTALLED)
        record.setup = self._setup()
        try:
            if process.is_taken(self._port):
                raise PlainError(f"Another program holds port {self._port}: change hindsight_local_port.")
            account = Account.named(settings.hindsight_local_user)
            process.end_database(home, self._launched(record))
            with _plain_errors():
                self._put_in_order()
                process.end_database(home, home)  # Restored files may name a process too.
                postgres.mend(home)
                home.link_database()
                home.hand_over(account)
            variables = process.variables(home, settings, self._secrets, self.key)
            record.log_start = home.log.stat().st_size if home.log.exists() else 0
            record.pid = process.spawn(home, self._port, account, variables)
        except PlainError as error:
            self._fail(record, str(error))
        record.port, record.started_at, record.answered = self._port, self._now(), False
        record.folder, record.unwell_since = str(home.programs), record.started_at

    def _describe(self, record: Record) -> dict[str, Any]:
        url = f"http://{process.HOST}:{record.port if record.pid else self._port}"
        if record.pid and record.answered:
            state, message = "running", f"The local server runs at {url}."
        elif record.pid:
            state, message = "starting", "The local server is starting."
        elif process.is_healthy(self._port):
            state, message = "external", f"A server that was not started here answers at {url}, and is used."
        elif is_installing(self.home):
            state, message = "installing", "Hindsight is being installed."
        elif not self._installed:
            state, message = "not_installed", NOT_INSTALLED
        elif record.failures >= MOST_FAILURES:
            state = "crashed"
            message = (
                f"The local server failed {record.failures} times in a row, and waits until you start it "
                f"or change its settings. {record.reason}"
            )
        elif record.failures:
            state, message = "crashed", f"The local server failed. {record.reason}"
        else:
            state, message = "stopped", "The local server is stopped."
        figures = {"url": url, "pid": record.pid or None, "failures": record.failures}
        return {"state": state, "message": message, **figures}


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PlainError(f"The local server's files cannot be used: {error}.") from None
