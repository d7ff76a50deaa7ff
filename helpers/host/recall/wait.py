"""Guards the host's extension that waits for a recall, and decides which memories reach the prompt."""

import asyncio
from collections.abc import Callable
from functools import partial
from inspect import isawaitable
from typing import Any

from ...core.events import Counted, EventStream, Noted, Problem, log
from ...core.outcomes import Outcome
from ...core.settings import Settings
from ...report.notices import Notices
from ...runtime import Runtime
from .. import a0
from ..hot_patches import HotPatches
from ..live_extensions import subclass
from ..scopes import Scopes
from .attempt import SUCCESSES, deadline_setting
from .own import OwnRecall
from .turn import Turn, clear_prompt, turn_of

TASK_SLOT = "_recall_memories_task"
DEGRADED_NOTICE = (
    "Long-term memory is degraded right now, so relevant memories may be missing from this prompt. "
    "Do not conclude that nothing is remembered."
)


class RecallWait:
    def __init__(self, runtime: Runtime, scopes: Scopes, notices: Notices, patches: HotPatches) -> None:
        self._scopes, self._notices, self._patches = scopes, notices, patches
        self._clock, self._events = runtime.clock, runtime.events

    def guard_extension(self, live: type) -> type:
        if live.__name__ != "RecallWait":
            return live
        return subclass(live, execute=lambda extension, **kwargs: self._execute(live, extension, kwargs))

    async def _execute(self, live: Any, extension: Any, kwargs: dict[str, Any]) -> None:
        agent = extension.agent
        settings, host_may_wait, failure = self._scopes.settings_for(agent), True, None
        if settings and settings.recall_wait_guard_enabled:
            host_may_wait = False
            with self._events.contained("recall_wait"):
                host_may_wait = await self._await_search(agent, turn_of(agent), settings)
        if host_may_wait:
            await run_host_step(partial(live.execute, extension, **kwargs), agent, settings, self._events)
        if not settings:
            return
        with self._events.contained("recall_wait"):
            failure = await self._fill_prompt(agent, turn_of(agent), settings)
        if failure and settings.recall_required:
            message = f"Stopped, because memory recall is required (recall_required) and failed: {failure}"
            agent.context.log.log(type="error", content=message)
            raise a0.module("helpers.errors").HandledException(message)

    async def _await_search(self, agent: a0.Agent, turn: Turn, settings: Settings) -> bool:
        """Wait until the deadline. Returns whether the host's own wait can now run without blocking."""
        task, step = agent.get_data(TASK_SLOT), agent.loop_data.iteration
        pending = {task} if isinstance(task, asyncio.Future) and not task.done() else set()
        if pending:
            await asyncio.sleep(0)  # A newer host calls the search from inside its task.
        attempt = turn.attempt
        delayed = turn.memory_settings.get("memory_recall_delayed") and not settings.recall_required
        if delayed and (not attempt or attempt.iteration == step):
            return bool(attempt) or not pending
        if attempt and not attempt.task.done():
            pending.add(attempt.task)
        if not pending:
            return True
        waited = self._clock() - attempt.started_at if attempt else 0
        deadline = getattr(settings, deadline_setting(turn.memory_settings))
        try:
            _, pending = await asyncio.wait(pending, timeout=max(0, deadline - waited))
        except asyncio.CancelledError:
            for waiting in pending:
                waiting.cancel()
            raise
        if turn.attempt and not turn.attempt.task.done() and not turn.attempt.reported:
            turn.attempt.give_up_waiting()
        return task not in pending

    async def _fill_prompt(self, agent: a0.Agent, turn: Turn, settings: Settings) -> str | None:
        """Put this message's newest memories in the prompt. Returns why its recall failed, if it just did."""
        attempt, failure, turn.host_error = turn.attempt, turn.host_error, None
        if attempt and attempt.reported and not attempt.noticed:
            attempt.noticed = True
            _note(attempt.reported, self._events)
            if not attempt.found and attempt.reported is not Outcome.THROTTLED:
                failure = attempt.detail
            if attempt.reported not in (*SUCCESSES, Outcome.CANCELLED) and not (
                turn.recalled or turn.shown.blocks
            ):
                with self._events.contained("recall_fallback"):
                    own = OwnRecall(
                        agent, self._patches, attempt.settings, turn.memory_settings, attempt.log_item
                    )
                    if by_keywords := await own.by_keywords(turn.scope):
                        turn.shown, summary = by_keywords
                        attempt.note_fallback(summary)
        turn.deliver(agent)
        if turn.recalled or turn.shown.blocks:
            clear_prompt(agent)
            agent.loop_data.extras_persistent.update(turn.shown.blocks)
        degraded = failure or self._notices.is_open("memory_failing", turn.scope)
        if degraded and settings.agent_notice_enabled:
            agent.loop_data.extras_temporary["memory_status"] = DEGRADED_NOTICE
        return failure


async def run_host_step(
    step: Callable[[], Any], agent: a0.Agent, settings: Settings | None, events: EventStream
) -> None:
    """Run one of the host's own recall extensions, keeping its errors from the turn."""
    try:
        if isawaitable(result := step()):
            await result
    except Exception as error:
        on_purpose = isinstance(error, a0.module("helpers.errors").HandledException)
        if on_purpose or not (settings and settings.recall_wait_guard_enabled):
            raise
        log.warning("Agent Zero's recall extension failed", exc_info=error)
        reason = f"{type(error).__name__} in Agent Zero's recall extension"
        agent.context.log.log(type="util", heading=f"Memory search failed: {reason}")
        _note(Outcome.FAILED, events)
        events.emit(Noted("telemetry", {"last_error": reason}))
        advice = f"{reason}. Check the Memory plugin's settings; the console has the details."
        events.emit(Problem("recall_extension", "", "Recall cannot start", advice, passing=True))
        with events.contained("recall"):
            turn_of(agent).host_error = reason


def _note(outcome: Outcome, events: EventStream) -> None:
    if outcome in (Outcome.TIMEOUT, Outcome.LOADING):
        events.emit(Counted("recall_wait_guard", "timeouts_caught"))
    elif outcome in (Outcome.FAILED, Outcome.REJECTED):
        events.emit(Counted("recall_wait_guard", "errors_caught"))
    events.emit(Noted("recall_wait_guard", {"last_status": outcome.value}))
