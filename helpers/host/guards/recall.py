"""Guards the host's extension that starts a recall."""

import asyncio
from collections.abc import Sequence
from copy import copy
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Any

from ...core.events import Counted, Noted, RecallEnded
from ...core.outcomes import Outcome
from ...core.settings import Settings
from ...guards.coroutines import close_unstarted
from .. import a0
from ..live_extensions import subclass
from ..registry import Function, Patch
from .attempt import Attempt
from .loading import Loading
from .recall_wait import TASK_SLOT, run_host_step
from .search import search_memories
from .turn import Turn, turn_of

if TYPE_CHECKING:
    from ...app.plugin import Plugin

POINT = "message_loop_prompts_after"
CLASS_NAME = "RecallMemories"


class Recalling:
    def __init__(self, plugin: "Plugin", loading: Loading) -> None:
        self._plugin = plugin
        self._runtime = plugin.runtime
        self._events = plugin.events
        self._loading = loading

    def patches(self) -> Sequence[Patch]:
        """Not extensions, because the host runs these points only for plugins that are on globally."""

        def reaping(original: Function) -> Function:
            def stop_chat(*args: Any, **kwargs: Any) -> Any:
                chat = args[0] if args else kwargs.get("id")
                self._runtime.watchdog.reap(str(getattr(chat, "id", chat)))
                return original(*args, **kwargs)

            return stop_chat

        wrappers = dict.fromkeys(("kill_process", "remove"), reaping)
        return (Patch("recall_reaper", "A recall outlives its chat.", a0.contexts, wrappers),)

    def guard_extension(self, live: type) -> type:
        if live.__name__ != CLASS_NAME:
            return live
        return subclass(
            live,
            execute=lambda extension, **kwargs: self._execute(live, extension, kwargs),
            search_memories=lambda extension, *args, **kwargs: self._search(live, extension, args, kwargs),
        )

    def check_host(self, agent: a0.Agent) -> None:
        classes = a0.module("helpers.extension")._get_extension_classes(POINT, agent=agent)
        if not any(live.__name__ == CLASS_NAME for live in classes):
            error = f"The host runs no {CLASS_NAME} extension; is the Memory plugin off?"
            self._events.emit(Noted("recall_patch", {"last_status": "class_not_found", "last_error": error}))

    async def _execute(self, live: Any, extension: Any, kwargs: dict[str, Any]) -> None:
        agent = extension.agent
        settings, turn = self._plugin.settings_for(agent), None
        with self._events.contained("recall"):
            turn = turn_of(agent)
            if agent.loop_data.iteration == 0 and turn.memory_settings.get("memory_recall_enabled") is False:
                self._events.emit(RecallEnded("native", turn.scope, Outcome.DISABLED, 0))
        earlier = agent.get_data(TASK_SLOT)
        await run_host_step(partial(live.execute, extension, **kwargs), agent, settings, self._events)
        task = agent.get_data(TASK_SLOT)
        if settings and turn and task is not earlier and isinstance(task, asyncio.Future):
            task.add_done_callback(partial(self._host_task_ended, turn, settings, agent.loop_data.iteration))

    def _search(self, live: Any, extension: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Not async: the search is tracked from the host's call on, even if the host never awaits it."""
        agent = extension.agent
        settings = self._plugin.settings_for(agent)
        search = self._search_of(live, settings)
        with self._events.contained("recall"):
            call = signature(search).bind(extension, *args, **kwargs)
            if settings and {"loop_data", "log_item"} <= call.arguments.keys():
                turn, log_item = turn_of(agent), call.arguments["log_item"]
                attempt = turn.attempt
                if attempt and not attempt.task.done():
                    log_item.update(heading="Memory search skipped: the previous one is still running")
                else:
                    if attempt:
                        attempt.deliver()
                    attempt = Attempt(self._runtime, agent, turn, settings, log_item)
                    scratch = call.arguments["loop_data"] = copy(call.arguments["loop_data"])
                    scratch.extras_persistent = attempt.found
                    # A load that failed as the turn began is this recall's answer: do not run it twice.
                    load, turn.load = turn.load or self._loading.open(agent, turn.scope, settings), None
                    attempt.start(self._loading.loader, load, partial(search, *call.args, **call.kwargs))
                    turn.attempt = attempt
                relay = attempt.relay()
                turn.unstarted[agent.loop_data.iteration] = relay
                return relay
        return search(extension, *args, **kwargs)

    def _search_of(self, live: Any, settings: Settings | None) -> Function:
        own: Function | None = getattr(live, "search_memories", None)
        if not (settings and settings.recall_patch_enabled):
            self._events.emit(Noted("recall_patch", {"last_status": "disabled"}))
            return own or _no_search
        status = "already_present" if own else "applied"
        self._events.emit(Counted("recall_patch", status))
        self._events.emit(Noted("recall_patch", {"last_status": status, "last_error": None}))
        return own or search_memories

    def _host_task_ended(self, turn: Turn, settings: Settings, step: int, task: asyncio.Future[Any]) -> None:
        if not task.cancelled():
            task.exception()  # The attempt has reported it; this keeps asyncio from printing it too.
        elif turn.attempt and turn.attempt.iteration == step:
            turn.attempt.watched.cancel("the turn was stopped")
        relay = turn.unstarted.pop(step, None)
        if settings.coroutine_guard_enabled and close_unstarted(relay):
            self._events.emit(Counted("coroutine_guard", "closed"))


async def _no_search(extension: Any, log_item: Any, loop_data: Any, **kwargs: Any) -> None:
    raise AttributeError(f"{CLASS_NAME} has no search_memories, and recall_patch_enabled is off")
