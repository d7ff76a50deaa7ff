"""Builds the Hindsight backend. Nothing is opened or started until something needs it."""

import asyncio
import math
import sqlite3
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event as Gate
from threading import Lock
from typing import Any, TypeVar

from ..core.clock import Clock
from ..core.events import Counted, Event, EventStream
from ..core.outcomes import PlainError
from ..core.settings import Settings
from ..guards.chain import Backend, GuardChain
from ..guards.watchdog import RecallWatchdog
from .api.client import Client
from .api.faults import classify
from .bank_guards import BankGuards
from .banks import Banks
from .database import FILE_NAME, Settled, open_database, touch, unwritable
from .events import Activity
from .loop import OwnLoop, result_of
from .missions import Missions
from .outbox import restore
from .outbox.backlog import Backlog
from .outbox.delivery import Delivery
from .outbox.monitor import OutboxMonitor
from .outbox.queue import Outbox
from .outbox.repos import Repositories
from .outbox.sender import Sender
from .recall.recaller import SLOW_HINT, DeadlineRecord, Recaller
from .retain.retainer import Retainer
from .workspace import Workspace

T = TypeVar("T")
# Of the time. A disk that is slow to refuse holds the loop, and every recall with it.
DISK_TRIALS_SHARE = 0.1
BACKEND = Backend(
    name="hindsight",
    title="Hindsight is degraded",
    classify=classify,
    timeout_hint=f"Check that the server is running. If it is: {SLOW_HINT[0].lower()}{SLOW_HINT[1:]}",
    section="hindsight.rate_limiter",
    global_breaker=False,
)


@dataclass(frozen=True)
class Parts:
    """Touched only on the backend's own loop, which is why none of them needs a lock."""

    database: sqlite3.Connection
    client: Client
    banks: Banks
    missions: Missions
    outbox: Outbox
    sender: Sender
    retainer: Retainer
    recaller: Recaller
    draining: asyncio.Task[None]


@dataclass(eq=False)
class Hindsight:
    """`settings` gives the global scope's; `workspace_of` takes a project and a profile."""

    folder: Path
    settings: Callable[[], Settings]
    workspace_of: Callable[[str, str], Workspace]
    chain: GuardChain
    watchdog: RecallWatchdog
    clock: Clock
    events: EventStream
    now: Callable[[], float] = time.time

    def __post_init__(self) -> None:
        self.guards = BankGuards(self.chain)
        self.deadlines = DeadlineRecord(self.events)
        self.backlog: Backlog[Parts] = Backlog(self.submit, self.events)
        self._monitor = OutboxMonitor(self.events, self.now)
        self._lock = Lock()
        self._started = False
        self._try_disk_at = -math.inf
        self._loop: OwnLoop[Parts] | None = None
        self._restored: Gate | None = None
        self.events.subscribe(self._observe)

    def start(self) -> None:
        """Also replays what an earlier run left in the outbox."""
        self._started = True
        self._replay()

    def _replay(self) -> None:
        if self._started and ((self.folder / FILE_NAME).exists() or restore.held(self.folder)):
            self.submit(_wake_sender).add_done_callback(self._check_replay)

    def retire_unused(self) -> None:
        """Call it now and then. A bank that the settings no longer name can never recover by itself."""

        async def retire(parts: Parts) -> None:
            with self.events.contained("hindsight retire"):
                parts.recaller.retire_unused(self.workspace_of)
                parts.banks.retire_unused(self.workspace_of)

        if self._parts:
            self.submit(retire)

    def try_disk(self) -> None:
        """Call it while lines wait or the outbox is unwritable: an idle host makes no write of its own."""
        if (started := self.clock()) < self._try_disk_at:
            return

        def rest(_: object) -> None:
            self._try_disk_at = started + (self.clock() - started) / DISK_TRIALS_SHARE

        trial = self.backlog.retry() or self.backlog.add(lambda parts: touch(parts.database))
        self._try_disk_at = math.inf
        trial.add_done_callback(rest)

    def stop(self) -> None:
        """Blocks until the lines that were submitted are on disk and the connections are closed."""
        if self._started:
            self.backlog.retry()
        with self._lock:
            self._started, loop, self._loop = False, self._loop, None
        if loop:
            loop.close()

    def copy_outbox(self, target: Path) -> None:
        """Blocks. The copy has every line that was submitted before."""

        async def copy(parts: Parts) -> None:
            with closing(sqlite3.connect(target)) as other:
                other.execute("PRAGMA locking_mode = EXCLUSIVE")  # Needs no shared memory.
                parts.database.backup(other)

        self.submit(copy).result()

    @contextmanager
    def for_restore(self) -> Iterator[None]:
        """For the host's Restore. The outbox is closed, and work that is submitted waits for the end."""
        with self._lock:
            loop, self._loop = self._loop, None
            self._restored = restored = Gate()
        try:
            if loop:
                loop.close()
            restore.set_aside(self.folder)
            yield
        finally:
            restored.set()
            self._replay()

    def submit(self, work: Callable[[Parts], Awaitable[T]]) -> Future[T]:
        """From any thread. Pieces of work start in the order of submission."""
        with self._lock:
            if not self._started:
                raise PlainError("Memory Hardening is switched off")
            self._loop = self._loop or OwnLoop(partial(self._build, self._restored), _release)
            return self._loop.submit(work)

    async def run(self, work: Callable[[Parts], Awaitable[T]]) -> T:
        return await result_of(self.submit(work))

    def snapshot(self) -> dict[str, Any]:
        """From memory alone."""
        parts, guards = self._parts, self.chain.snapshot()
        undecided = parts.banks.undecided if parts else {}
        return {
            "breakers": guards["breakers"],
            "buckets": guards["buckets"],
            "rate_limiter": {"allowed": guards["allowed"], "throttled": 0},
            "deadline_miss_rate": self.deadlines.miss_rates(),
            "outbox": self._monitor.figures,
            "undecided_banks": {target.project: banks for target, banks in undecided.items()},
        }

    @property
    def _parts(self) -> Parts | None:
        loop = self._loop
        return loop.state if loop else None

    def _build(self, restored: Gate | None) -> Parts:
        if restored:
            restored.wait()
        events, now = self.events, self.now
        database, client = open_database(self.folder, events), Client(self.clock)
        try:
            restore.take_back(database, self.folder, events)
        except BaseException:
            database.close()
            raise
        banks = Banks(client, Settled(database, "bank"), events)
        missions = Missions(client, Settled(database, "missions"), events)
        outbox = Outbox(database, now, lambda: self.settings().hindsight_outbox_max_mb * 2**20)
        sender = Sender(
            outbox=outbox,
            client=client,
            banks=banks,
            missions=missions,
            delivery=Delivery(outbox, client, Repositories(self.clock, events), events, now),
            monitor=self._monitor,
            guards=self.guards,
            workspace_of=self.workspace_of,
            events=events,
            now=now,
        )
        retainer = Retainer(outbox, banks, sender.wake, events, now)
        recaller = Recaller(client, banks, missions, self.guards, self.clock, events)
        draining = asyncio.create_task(sender.run())
        return Parts(database, client, banks, missions, outbox, sender, retainer, recaller, draining)

    def _check_replay(self, opened: Future[None]) -> None:
        if not opened.cancelled() and (error := opened.exception()):
            self.events.emit(unwritable(error))

    def _observe(self, event: Event) -> None:
        if isinstance(event, Activity):
            amount = event.items if event.outcome == "queued" else 1
            self.events.emit(Counted("hindsight.counters", f"{event.action}_{event.outcome}", amount))
            if event.outcome == "stored" and (parts := self._parts):
                parts.recaller.invalidate(event.bank)


async def _wake_sender(parts: Parts) -> None:
    parts.sender.wake()


async def _release(parts: Parts) -> None:
    await parts.client.close()
    parts.database.close()
