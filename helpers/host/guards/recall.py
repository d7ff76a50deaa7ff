"""Guards the host's two recall extensions: the one that starts a search, and the one that waits for it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from copy import copy
from functools import partial
from inspect import isawaitable, signature
from typing import TYPE_CHECKING, Any

from ...core.events import Counted, Noted, RecallEnded
from ...core.outcomes import Outcome
from ...core.settings import Settings
from ...guards.coroutines import close_unstarted
from .. import a0
from ..live_extensions import subclass
from ..registry import Function, Patch
from .attempt import PROMPT_KEYS, SUCCESSES, Attempt, deadline_for
from .loading import Loading
from .search import search_memories
from .turn import Turn, turn_of

if TYPE_CHECKING:
    from ..plugin import Plugin

TASK_SLOT = "_recall_memories_task"
DEGRADED_NOTICE = (
    "Long-term memory is degraded right now, so relevant memories may be missing from this prompt. "
    "Do not conclude that nothing is remembered."
)
Fallback = Callable[[a0.Agent, Turn, Attempt], Awaitable[None]]


class Recalling:
    def __init__(self, plugin: "Plugin", loading: Loading) -> None:
        self._plugin = plugin
        self._runtime = plugin.runtime
        self._events = plugin.events
        self._loading = loading
        self.fallback: Fallback | None = None
        """Fills `turn.kept` when a recall brought nothing."""

    def patches(self) -> Sequence[Patch]:
        """Patches rather than extensions: the host runs these points only for plugins that are on globally."""

        def reaping(original: Function) -> Function:
            def stop_chat(*args: Any, **kwargs: Any) -> Any:
                chat = args[0] if args else kwargs.get("id")
                self._runtime.watchdog.reap(getattr(chat, "id", chat))  # type: ignore[arg-type]
                return original(*args, **kwargs)

            return stop_chat

        mends = "A recall outlives its chat."
        return (Patch("recall_reaper", mends, a0.contexts, dict.fromkeys(("kill_process", "remove"), reaping)),)

    def guard_extension(self, live: Any) -> type:
        if live.__name__ == "RecallWait":
            return subclass(live, execute=lambda extension, **kwargs: self._wait(live, extension, kwargs))
        if live.__name__ != "RecallMemories":
            return live  # type: ignore[no-any-return]
        return subclass(
            live,
            execute=lambda extension, **kwargs: self._execute(live, extension, kwargs),
            search_memories=lambda extension, *args, **kwargs: self._search(live, extension, args, kwargs),
        )

    async def _execute(self, live: Any, extension: Any, kwargs: dict[str, Any]) -> None:
        agent = extension.agent
        if not (settings := self._plugin.settings_for(agent)):
            return await _called(live.execute(extension, **kwargs))
        turn = None
        with self._events.contained("recall"):
            turn = turn_of(agent)
            if agent.loop_data.iteration == 0 and turn.memory_settings.get("memory_recall_enabled") is False:
                self._events.emit(RecallEnded("native", turn.scope, Outcome.DISABLED, 0))
        earlier = agent.get_data(TASK_SLOT)
        await self._shielded(live.execute(extension, **kwargs), settings)
        if turn and (task := agent.get_data(TASK_SLOT)) is not earlier and isinstance(task, asyncio.Future):
            task.add_done_callback(partial(self._host_task_ended, turn, settings, agent.loop_data.iteration))
        return None

    def _search(self, live: Any, extension: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Not async: the search is tracked from the host's call on, even if the host never awaits it."""
        agent = extension.agent
        settings = self._plugin.settings_for(agent)
        search = self._search_of(live, settings)
        with self._events.contained("recall"):
            call = signature(search).bind(extension, *args, **kwargs)
            if settings and {"loop_data", "log_item"} <= call.arguments.keys():
                turn, log_item = turn_of(agent), call.arguments["log_item"]
                if turn.attempt and not turn.attempt.task.done():
                    log_item.update(heading="Memory search skipped: the previous one is still running")
                else:
                    self._deliver(agent, turn)
                    turn.attempt = Attempt(self._runtime, agent, turn, settings, log_item)
                    scratch = call.arguments["loop_data"] = copy(call.arguments["loop_data"])
                    scratch.extras_persistent = turn.attempt.found
                    # A load that failed at the start of the turn is this recall's answer; do not run it twice.
                    load, turn.load = turn.load or self._loading.open(agent, turn.scope, settings), None
                    turn.attempt.start(self._loading.loader, load, partial(search, *call.args, **call.kwargs))
                turn.unstarted.append(self._relay(turn, turn.attempt))
                return turn.unstarted[-1]
        return search(extension, *args, **kwargs)

    def _search_of(self, live: Any, settings: Settings | None) -> Function:
        present = hasattr(live, "search_memories")
        if not (settings and settings.recall_patch_enabled):
            self._events.emit(Noted("recall_patch", {"last_status": "disabled"}))
            return live.search_memories  # type: ignore[no-any-return]
        status = "already_present" if present else "applied"
        self._events.emit(Counted("recall_patch", status))
        self._events.emit(Noted("recall_patch", {"last_status": status}))
        return live.search_memories if present else search_memories  # type: ignore[no-any-return]

    async def _relay(self, turn: Turn, attempt: Attempt) -> Any:
        """What the host's own task awaits. Newer hosts put the result in the prompt themselves."""
        # The host gives up after 30 s. Only with our own hard cap in place may the search outlive that.
        await (asyncio.wait([attempt.task]) if attempt.settings.watchdog_enabled else attempt.task)
        if attempt.failure and attempt.reported not in _SKIPS and not attempt.settings.recall_wait_guard_enabled:
            raise attempt.failure.__cause__ or attempt.failure
        if not attempt.is_current:
            return {}
        return attempt.result if attempt.succeeded else dict(turn.kept)

    def _host_task_ended(self, turn: Turn, settings: Settings, iteration: int, task: asyncio.Future[Any]) -> None:
        if not task.cancelled():
            task.exception()  # The attempt has reported it; this keeps asyncio from printing it too.
        elif turn.attempt and turn.attempt.iteration == iteration:
            turn.attempt.watched.cancel("the turn was stopped")
        if turn.unstarted and settings.coroutine_guard_enabled and close_unstarted(turn.unstarted[0]):
            self._events.emit(Counted("coroutine_guard", "closed"))
        del turn.unstarted[:1]

    async def _wait(self, live: Any, extension: Any, kwargs: dict[str, Any]) -> None:
        agent = extension.agent
        if not (settings := self._plugin.settings_for(agent)):
            return await _called(live.execute(extension, **kwargs))
        failure = None
        if not settings.recall_wait_guard_enabled:
            await _called(live.execute(extension, **kwargs))
        with self._events.contained("recall_wait"):
            turn = turn_of(agent)
            if settings.recall_wait_guard_enabled and await self._await_search(agent, turn, settings):
                await self._shielded(live.execute(extension, **kwargs), settings)
            failure = await self._fill_prompt(agent, turn, settings)
        if failure and settings.recall_required:
            message = f"Stopped, because memory recall is required (recall_required) and it failed: {failure}"
            agent.context.log.log(type="error", content=message)
            raise a0.module("helpers.errors").HandledException(message)
        return None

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
        began = attempt.started_at if attempt else self._runtime.clock()
        left = began + deadline_for(turn, settings) - self._runtime.clock()
        try:
            _, pending = await asyncio.wait(pending, timeout=max(0, left))
        except asyncio.CancelledError:
            for waiting in pending:
                waiting.cancel()
            raise
        if pending and turn.attempt and not turn.attempt.task.done() and not turn.attempt.reported:
            turn.attempt.give_up_waiting()
        return task not in pending

    async def _fill_prompt(self, agent: a0.Agent, turn: Turn, settings: Settings) -> str | None:
        """Put the newest memories of this message in the prompt. Returns why its recall failed, if it did."""
        attempt, failure = turn.attempt, None
        if attempt and attempt.reported and not attempt.noticed:
            attempt.noticed = True
            self._note(attempt.reported)
            if attempt.reported not in (*SUCCESSES, Outcome.THROTTLED):
                failure = attempt.detail
            if self.fallback and not (attempt.succeeded or turn.recalled or turn.kept):
                await self.fallback(agent, turn, attempt)
        self._deliver(agent, turn)
        extras = agent.loop_data.extras_persistent
        if turn.recalled or turn.kept:
            for key in PROMPT_KEYS:
                extras.pop(key, None)
            extras.update(turn.kept)
        if settings.agent_notice_enabled and (failure or self._plugin.notices.is_open("memory_failing", turn.scope)):
            agent.loop_data.extras_temporary["memory_status"] = DEGRADED_NOTICE
        return failure

    def _deliver(self, agent: a0.Agent, turn: Turn) -> None:
        attempt = turn.attempt
        if not (attempt and attempt.task.done() and attempt.reported):
            return
        turn.attempt = None
        if attempt.succeeded and attempt.is_current:
            turn.kept, turn.recalled = attempt.found, True
            if attempt.reported not in SUCCESSES:
                attempt.log_item.update(heading="Memory search answered late, and is used from the next step")
                self._events.emit(Counted("telemetry.counters", "recall_late_used"))

    async def _shielded(self, host_call: Any, settings: Settings) -> None:
        try:
            await _called(host_call)
        except Exception as error:
            if not settings.recall_wait_guard_enabled or type(error).__name__ == "HandledException":
                raise
            self._note(Outcome.FAILED)
            self._events.emit(Noted("telemetry", {"last_error": f"{type(error).__name__} in the host's recall"}))

    def _note(self, outcome: Outcome) -> None:
        if outcome in (Outcome.TIMEOUT, Outcome.LOADING):
            self._events.emit(Counted("recall_wait_guard", "timeouts_caught"))
        elif outcome in (Outcome.FAILED, Outcome.REJECTED):
            self._events.emit(Counted("recall_wait_guard", "errors_caught"))
        self._events.emit(Noted("recall_wait_guard", {"last_status": outcome.value}))


_SKIPS = (Outcome.BREAKER_OPEN, Outcome.THROTTLED)


async def _called(result: Any) -> None:
    if isawaitable(result):
        await result
