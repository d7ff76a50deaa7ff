"""Guards the host's memorize jobs, and runs again those that failed."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Any, TypeVar

from ...core.events import Counted
from ...core.outcomes import Outcome, PlainError, Unavailable
from ...core.settings import Settings
from ...native.jobs import Job, MemorizeWatchdog, current_job
from ...native.retry_queue import QueuedJob, RetryQueue
from .. import a0
from ..live_extensions import subclass
from ..registry import Function, Patch
from .turn import current_turn

if TYPE_CHECKING:
    from ..plugin import Plugin

T = TypeVar("T")
KINDS = {"MemorizeMemories": "fragments", "MemorizeSolutions": "solutions"}
RETRIES_PER_JOB = 3
"""After an outage the backlog drains a few jobs a turn, so as not to flood a model that just returned."""
MENDS = "A memorize job can hang for ever, and one that fails loses its facts."


class Memorizing:
    def __init__(self, plugin: "Plugin") -> None:
        self._plugin = plugin
        self._runtime = runtime = plugin.runtime
        self._events = plugin.events
        self.watchdog = MemorizeWatchdog(runtime.clock, runtime.events)
        self._queue = RetryQueue(runtime.data_dir / "memorize_queue", runtime.events)

    def start(self) -> None:
        self._runtime.bulkhead.submit("memorize queue", "", self._queue.open)

    def patches(self) -> Sequence[Patch]:
        writes = dict.fromkeys(("delete_documents_by_ids", "delete_documents_by_query"), _deleting)
        return (
            Patch(
                "memorize_guard",
                MENDS,
                lambda: a0.memory().Memory,
                {**writes, "insert_documents": _inserting},
            ),
            Patch("consolidation_guard", MENDS, a0.consolidator, {"process_new_memory": _checking_success}),
        )

    def guard_extension(self, live: Any) -> type:
        if live.__name__ not in KINDS or not hasattr(live, "memorize"):
            return live  # type: ignore[no-any-return]
        memorizing = self

        async def memorize(self: Any, *args: Any, **kwargs: Any) -> None:
            call = signature(live.memorize).bind(self, *args, **kwargs)
            run = partial(live.memorize, self, *args, **kwargs)
            if not (settings := memorizing._plugin.settings_for(self.agent)):
                return await run()  # type: ignore[no-any-return]
            with memorizing._events.contained("memorize"):
                await memorizing._run(
                    self.agent, KINDS[live.__name__], settings, run, call.arguments.get("log_item")
                )
            return None

        return subclass(live, memorize=memorize)

    async def _run(
        self,
        agent: a0.Agent,
        kind: str,
        settings: Settings,
        memorize: Callable[[], Awaitable[object]],
        log_item: Any,
    ) -> None:
        turn = current_turn(agent)
        job = Job(
            turn.scope if turn else a0.memory().get_agent_memory_subdir(agent),
            settings,
            kind=kind,
            chat=agent.context.id,
        )
        job.log_item = log_item
        await self.watchdog.run(job, memorize)
        keeps_jobs = self._runtime.settings().memorize_queue_enabled
        if job.failure:
            skipped = "skipped" if job.failure.outcome is Outcome.BREAKER_OPEN else "failed"
            self._events.emit(Counted("memorize", skipped))
            queued = keeps_jobs and await self._enqueue(agent, job)
            if log_item:
                then = "queued for a retry" if queued else "not retried"
                line = f"Memorizing {skipped}, {then}: {job.failure}"
                log_item.update(heading=line, content=line, update_progress="none")
            return
        self._events.emit(Counted("memorize", "succeeded"))
        if keeps_jobs and self._queue.may_hold(job.scope, kind):
            await self._on_disk(self._queue.discard_covered, _queued(agent, job), a0.secrets(agent))
            await self._retry_earlier(job, memorize)

    async def _enqueue(self, agent: a0.Agent, job: Job) -> bool:
        most = self._runtime.settings().memorize_queue_max_jobs
        with self._events.contained("memorize queue"):
            await self._on_disk(self._queue.put, _queued(agent, job), a0.secrets(agent), most)
            self._events.emit(Counted("memorize", "queued"))
            return True
        return False

    async def _retry_earlier(self, healthy: Job, memorize: Callable[[], Awaitable[object]]) -> None:
        for _ in range(RETRIES_PER_JOB):
            if self._runtime.memory.refusal(healthy.scope, healthy.settings):
                return
            if not (claimed := await self._on_disk(self._queue.claim, healthy.scope, healthy.kind)):
                return
            path, queued = claimed
            job = Job(
                queued.scope, healthy.settings, kind=queued.kind, chat=queued.chat, history=queued.history
            )
            job.log_item, succeeded = healthy.log_item, False
            try:
                await self.watchdog.run(job, memorize)
                succeeded = bool(job.utility_calls) and not job.failure
            finally:
                await self._on_disk(self._queue.finish, path, succeeded)
            if not succeeded:
                return
            self._events.emit(Counted("memorize", "retried"))

    async def _on_disk(self, method: Callable[..., T], *args: Any) -> T:
        return await self._runtime.bulkhead.run("memorize queue", "", partial(method, *args))


def _queued(agent: a0.Agent, job: Job) -> QueuedJob:
    history = agent.concat_messages(agent.history) if job.history is None else job.history
    return QueuedJob(scope=job.scope, kind=job.kind, chat=job.chat, history=history)


def _deleting(original: Function) -> Function:
    async def delete(*args: Any, **kwargs: Any) -> Any:
        if not (job := current_job()):
            return await original(*args, **kwargs)
        job.deleting()
        return await _aborting(job, original(*args, **kwargs))

    return delete


def _inserting(original: Function) -> Function:
    async def insert_documents(*args: Any, **kwargs: Any) -> Any:
        if not (job := current_job()):
            return await original(*args, **kwargs)
        try:
            return await _aborting(job, original(*args, **kwargs))
        finally:
            job.at_safe_point()

    return insert_documents


def _checking_success(original: Function) -> Function:
    """The consolidator catches everything, and says only here that a fact was not stored."""

    async def process_new_memory(*args: Any, **kwargs: Any) -> Any:
        result = await original(*args, **kwargs)
        if (job := current_job()) and isinstance(result, dict) and not result.get("success"):
            job.failure = Unavailable(Outcome.FAILED, "a fact could not be consolidated")
        return result

    return process_new_memory


async def _aborting(job: Job, write: Awaitable[T]) -> T:
    try:
        return await write
    except Unavailable as failure:
        raise job.abort(failure) from failure
    except Exception as error:
        reason = str(error) if isinstance(error, PlainError | OSError) else type(error).__name__
        raise job.abort(Unavailable(Outcome.FAILED, f"the store refused the write: {reason}")) from error
