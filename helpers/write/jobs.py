"""The memorize watchdog: runs each job under a soft and a hard cap."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Protocol

from ..core.clock import Clock, to_epoch
from ..core.events import Counted, EventStream, Problem
from ..core.origin import caused_by
from ..core.outcomes import Fault, FaultKind, Outcome, PlainError, Unavailable
from ..guards.chain import Permit
from ..guards.work import Work, current_work


class JobAborted(BaseException):
    """Ends a job. Not an Exception, which the host would catch and print into the chat as a traceback."""


class Extractor(Protocol):
    """Stands on both sides of a job's first model call."""

    def prepare(self, history: str) -> str: ...

    async def extract(self, ask: Callable[[str], Awaitable[str]]) -> str:
        """The reply for the host. `ask` takes an addition to the system prompt. Raises Unavailable."""

    def succeeded(self) -> None: ...


@dataclass(eq=False)
class Job(Work):
    kind: str = ""
    chat: str = ""
    history: str | None = None
    """What the job memorizes. A retry sets it beforehand, in place of the chat's present history."""
    is_retry: bool = False
    """Its facts are older than some that are stored, so they may replace none."""
    history_read: str = ""
    """The part of it that the model answered, after clamping."""
    extractor: Extractor | None = None
    tells_of_change: bool = False
    """The user's latest message does. The extractor is told to write down only what holds now."""
    fact: str = ""
    """The one that is being consolidated."""
    created_at: float = field(default_factory=time.time)
    log_item: Any = None
    failure: Unavailable | None = None
    utility_permit: Permit | None = None
    prompt_was_cut: bool = False
    started_at: float = 0.0
    warned_soft: bool = False
    warned_hard: bool = False
    _task: asyncio.Task[None] | None = None
    _awaits_insert: bool = False
    _cancel_due: bool = False

    def abort(self, failure: Unavailable) -> JobAborted:
        self.failure = failure
        return JobAborted()

    def deleting(self) -> None:
        """From here until `at_safe_point`, a cancellation would lose what the insert is about to replace."""
        self._awaits_insert = True

    def at_safe_point(self) -> None:
        self._awaits_insert = False
        if self._cancel_due:
            self.cancel()

    def cancel(self) -> None:
        self._cancel_due = self._awaits_insert
        if self._task and not self._awaits_insert:
            self._task.cancel()


def current_job() -> Job | None:
    work = current_work.get()
    return work if isinstance(work, Job) else None


@contextmanager
def deleting() -> Iterator[None]:
    if job := current_job():
        job.deleting()
    with _aborting(job):
        yield


@contextmanager
def inserting() -> Iterator[None]:
    try:
        with _aborting(job := current_job()):
            yield
    finally:
        if job:
            job.at_safe_point()


@contextmanager
def _aborting(job: Job | None) -> Iterator[None]:
    """A write that fails ends its job, which the host would let go on without the fact."""
    try:
        yield
    except Exception as error:
        if not job:
            raise
        reason = str(error) if isinstance(error, PlainError | OSError) else type(error).__name__
        refused = Unavailable(Outcome.FAILED, f"the store refused the write: {reason}")
        raise job.abort(error if isinstance(error, Unavailable) else refused) from error


class MemorizeWatchdog:
    def __init__(self, clock: Clock, events: EventStream) -> None:
        self._clock = clock
        self._events = events
        self._ids = count(1)
        self._live: dict[str, Job] = {}

    async def run(self, job: Job, memorize: Callable[[], Awaitable[object]]) -> None:
        """Returns when the job has ended; `job.failure` then says whether it has to run again."""
        key, settings, loop = f"{job.chat}:{next(self._ids)}", job.settings, asyncio.get_running_loop()
        job.started_at, job._task = self._clock(), asyncio.create_task(self._as_job(job, memorize))
        self._live[key] = job
        caps = {self._warn: settings.memorize_watchdog_soft_cap_sec}
        caps[self._stop] = settings.memorize_watchdog_hard_warn_sec
        watched = settings.memorize_watchdog_enabled
        timers = [loop.call_later(cap, action, job) for action, cap in caps.items() if watched]
        try:
            await job._task
        except asyncio.CancelledError:
            if not job.warned_hard:
                raise
            self._events.emit(Counted("memorize_canceller.stats", "cancelled_cooperative"))
            job.failure = Unavailable(Outcome.TIMEOUT, f"cancelled at the hard cap of {caps[self._stop]:g} s")
        finally:
            del self._live[key]
            for timer in timers:
                timer.cancel()

    def snapshot(self) -> dict[str, dict[str, Any]]:
        live = self._live.copy()
        return {
            key: {
                "phase": job.kind,
                "started_at": to_epoch(job.started_at, self._clock),
                "elapsed_sec": self._clock() - job.started_at,
                "active_runs": sum(other.chat == job.chat for other in live.values()),
                "warned_soft": job.warned_soft,
                "warned_hard": job.warned_hard,
            }
            for key, job in live.items()
        }

    async def _as_job(self, job: Job, memorize: Callable[[], Awaitable[object]]) -> None:
        current_work.set(job)
        try:
            with caused_by("memorize", job.chat):
                await memorize()
        except JobAborted:
            return

    def _warn(self, job: Job) -> None:
        job.warned_soft = True
        message = (
            f"{job.scope}: a memorize job has run for {self._clock() - job.started_at:.0f} s. "
            "Check the utility and embedding models, or raise memorize_watchdog_soft_cap_sec and "
            "memorize_watchdog_hard_warn_sec."
        )
        self._events.emit(Counted("memorize", "slow"))
        self._events.emit(Problem("memorize_slow", "", "Memorizing is slow", message, passing=True))

    def _stop(self, job: Job) -> None:
        job.warned_hard = True
        if not job.settings.memorize_hard_cancel_enabled:
            return
        if job.utility_permit:
            reason = f"no answer within {job.settings.memorize_watchdog_hard_warn_sec:g} s"
            hint = "Check the utility model. If it is only slow, raise memorize_watchdog_hard_warn_sec."
            job.utility_permit.fail(Fault(FaultKind.TIMEOUT, reason, hint))
        job.cancel()
