"""Guards the host's memorize jobs, and runs again those that failed."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any, TypeVar

from ...core.events import Counted
from ...core.outcomes import Outcome, Unavailable
from ...runtime import Runtime
from ...write.jobs import Job, MemorizeWatchdog, current_job
from ...write.retry_queue import FOLDER, QueuedJob, RetryQueue
from .. import a0
from ..live_extensions import subclass
from ..recall.turn import current_turn
from ..registry import Function, Patch
from ..scopes import Scopes
from .admission import Admission

T = TypeVar("T")
Memorize = Callable[[Job], Awaitable[object]]
QUEUE_AFTER_SECONDS = 5
KINDS = {"MemorizeMemories": "fragments", "MemorizeSolutions": "solutions"}
RETRIES_PER_JOB = 3
"""After an outage the backlog drains a few jobs a turn, so as not to flood a model that just returned."""
FAULT = "A memorize job can hang for ever, and one that fails loses its facts."


class MemorizeJobs:
    def __init__(self, runtime: Runtime, scopes: Scopes, admission: Admission) -> None:
        self._admission = admission
        self._runtime, self._scopes, self._events = runtime, scopes, runtime.events
        self.watchdog = MemorizeWatchdog(runtime.clock, runtime.events)
        self._queue = self.queue = RetryQueue(runtime.data_dir / FOLDER, runtime.clock, runtime.events)
        self._opening: Future[None] | None = None
        self._switch_offs = 0

    def start(self) -> None:
        self._opening = self._runtime.bulkhead.submit("memorize queue", "", self._queue.open)

    def stop(self) -> None:
        self._switch_offs += 1

    def tick(self) -> None:
        if self._queue.is_behind and (self._opening is None or self._opening.done()):
            self.start()

    def patches(self) -> Sequence[Patch]:
        errors = partial(a0.module, "helpers.errors")
        return (Patch("memorize_guard", FAULT, errors, {"format_error": _noting_caught}),)

    def guard_extension(self, live: Any) -> type:
        if live.__name__ not in KINDS or not hasattr(live, "memorize"):
            return live  # type: ignore[no-any-return]

        async def memorize(extension: Any, *args: Any, **kwargs: Any) -> None:
            if not (settings := self._scopes.settings_for(extension.agent)):
                return await live.memorize(extension, *args, **kwargs)  # type: ignore[no-any-return]
            with self._events.contained("memorize"):
                call = signature(live.memorize).bind(extension, *args, **kwargs)

                def run(job: Job) -> Any:
                    job.extractor = self._admission.extractor(extension.agent, job)
                    if job.log_item:
                        call.arguments["log_item"] = _WatchedLine(job)
                    return live.memorize(*call.args, **call.kwargs)

                turn, agent = current_turn(extension.agent), extension.agent
                scope = turn.scope if turn else a0.memory().get_agent_memory_subdir(agent)
                job = Job(scope, settings, kind=KINDS[live.__name__], chat=agent.context.id)
                job.log_item = call.arguments.get("log_item")
                await self._run(agent, job, run)
            return None

        return subclass(live, memorize=memorize)

    async def _run(self, agent: a0.Agent, job: Job, memorize: Memorize) -> None:
        # A job that takes long is queued while it runs: a hung model is when users restart.
        running = asyncio.ensure_future(self._attempt(job, memorize))
        await asyncio.wait([running], timeout=QUEUE_AFTER_SECONDS)
        path = await self._enqueue(agent, job) if job.failure or not running.done() else None
        await running
        if job.failure and not path:
            path = await self._enqueue(agent, job)
        if path:
            await self._finish(path, job)
        if job.failure:
            self._events.emit(Counted("memorize", "queued", int(bool(path))))
            self._show_failure(job, "queued for a retry" if path else "not retried")
            return
        self._events.emit(Counted("memorize", "succeeded"))
        if job.extractor:
            job.extractor.succeeded()
        if self._runtime.settings().memorize_queue_enabled and self._queue.may_hold(job.scope, job.kind):
            await self._on_disk(
                self._queue.discard_covered, _queued(job, job.history_read), a0.secrets(agent)
            )
            await self._retry_earlier(agent, job, memorize)

    async def _attempt(self, job: Job, memorize: Memorize) -> None:
        switch_offs = self._switch_offs
        await self.watchdog.run(job, partial(memorize, job))
        if not job.failure and self._switch_offs != switch_offs:
            # Without our patches the host drops a fact that it cannot store, and says nothing.
            job.failure = Unavailable(Outcome.CANCELLED, "Memory Hardening was switched off meanwhile")
        if not (job.failure or job.history_read):
            # The host catches whatever goes wrong before its model call.
            job.failure = Unavailable(Outcome.FAILED, "the job ended before the utility model had answered")

    async def _enqueue(self, agent: a0.Agent, job: Job) -> Path | None:
        settings = self._runtime.settings()
        with self._events.contained("memorize queue"):
            if settings.memorize_queue_enabled:
                queued = _queued(job, job.history or agent.concat_messages(agent.history))
                return await self._on_disk(
                    self._queue.put, queued, a0.secrets(agent), settings.memorize_queue_max_jobs
                )
        return None

    async def _finish(self, path: Path, job: Job) -> None:
        refused = bool(job.failure and job.failure.outcome is Outcome.REJECTED)
        await self._on_disk(partial(self._queue.finish, path, succeeded=not job.failure, refused=refused))

    def _show_failure(self, job: Job, then: str) -> None:
        what = "skipped" if job.failure and job.failure.outcome is Outcome.BREAKER_OPEN else "failed"
        self._events.emit(Counted("memorize", what))
        if job.log_item:
            line = f"Memorizing {what}, {then}: {job.failure}"
            job.log_item.update(heading=line, content=line, update_progress="none")

    async def _retry_earlier(self, agent: a0.Agent, healthy: Job, memorize: Memorize) -> None:
        for _ in range(RETRIES_PER_JOB):
            is_on = self._scopes.settings_for(agent)
            if not is_on or self._runtime.memory.refusal(healthy.scope, healthy.settings):
                return
            if not (claimed := await self._on_disk(self._queue.claim, healthy.scope, healthy.kind)):
                return
            path, queued = claimed
            job = Job(
                queued.scope, healthy.settings, kind=queued.kind, chat=queued.chat, history=queued.history
            )
            job.is_retry, heading = True, "Memorizing an earlier turn..."
            job.log_item = agent.context.log.log(type="util", heading=heading, update_progress="none")
            await self._attempt(job, memorize)
            await self._finish(path, job)
            if job.failure:
                self._show_failure(job, "still queued")
                return
            self._events.emit(Counted("memorize", "retried"))

    async def _on_disk(self, method: Callable[..., T], *args: Any) -> T:
        return await self._runtime.bulkhead.run("memorize queue", "", partial(method, *args))


class _WatchedLine:
    """The job's line in the chat, the only place where the host notes that a consolidation raised."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def __getattr__(self, name: str) -> Any:
        return getattr(self._job.log_item, name)

    def update(self, *args: Any, **fields: Any) -> None:
        if "consolidation_error" in fields:
            self._job.failure = Unavailable(Outcome.FAILED, "a fact could not be consolidated")
        self._job.log_item.update(*args, **fields)


def _noting_caught(original: Function) -> Function:
    """A job catches whatever ends it, such as its chat being removed under its log line, and prints it."""

    def format_error(*args: Any, **kwargs: Any) -> Any:
        caught_in = getattr(args[0], "__traceback__", None) if args else None
        if (job := current_job()) and caught_in and caught_in.tb_frame.f_code.co_name == "memorize":
            reason = f"{type(args[0]).__name__} in Agent Zero's memorize job"
            job.failure = job.failure or Unavailable(Outcome.FAILED, reason)
        return original(*args, **kwargs)

    return format_error


def _queued(job: Job, history: str) -> QueuedJob:
    return QueuedJob(scope=job.scope, kind=job.kind, chat=job.chat, history=history)
