"""Guards the host's extensions that open the store and start a recall, and decides whose recall runs."""

import asyncio
from collections.abc import Awaitable, Callable
from copy import copy
from dataclasses import replace
from functools import partial
from inspect import BoundArguments, signature
from typing import Any

from ...core.events import Counted, Noted, RecallEnded
from ...core.outcomes import Outcome
from ...core.settings import Settings
from ...guards.coroutines import close_unstarted
from ...recall.data import Recall
from ...runtime import Runtime
from .. import upstream
from ..guards.loading import Loading
from ..hot_patches import HotPatches
from ..live_extensions import subclass
from ..registry import Function
from ..scopes import Scopes
from .attempt import Attempt
from .own import FILTERS, OwnRecall, message_of
from .search import RecallWork
from .turn import Turn, is_from_person, turn_of
from .wait import TASK_SLOT, run_host_step

CLASS_NAME = "RecallMemories"
SEARCH_PATCHES = ("exact_filter", "embed_once", "query_fit")
"""A host that has mended one of these searches in its own way, which our recall would pass by."""


class RecallStart:
    def __init__(self, runtime: Runtime, scopes: Scopes, patches: HotPatches, loading: Loading) -> None:
        self._runtime, self._scopes, self._patches, self._loading = runtime, scopes, patches, loading
        self._events = runtime.events

    def guard_memory_init(self, live: Any) -> Any:
        async def execute(extension: Any, **kwargs: Any) -> None:
            settings = self._scopes.settings_for(agent := extension.agent)
            if not (settings and settings.recall_wait_guard_enabled):
                await live.execute(extension, **kwargs)
                return
            # The recall waits for the store, under its own deadline, and reports a failure.
            with self._events.contained("memory_init"):
                turn = turn_of(agent)
                turn.load = self._loading.open(agent, turn.scope, settings)

        return subclass(live, execute=execute) if live.__name__ == "MemoryInit" else live

    def guard_extension(self, live: type) -> type:
        if live.__name__ != CLASS_NAME:
            return live
        hosts = getattr(live, "search_memories", None)
        is_known = bool(hosts and upstream.is_known_recall(hosts))
        return subclass(
            live,
            execute=lambda extension, **kwargs: self._execute(live, extension, kwargs),
            search_memories=lambda *args, **kwargs: self._search(hosts, is_known, args, kwargs),
        )

    async def _execute(self, live: Any, extension: Any, kwargs: dict[str, Any]) -> None:
        agent = extension.agent
        settings, turn = self._scopes.settings_for(agent), None
        with self._events.contained("recall"):
            turn = turn_of(agent)
            if agent.loop_data.iteration == 0 and turn.memory_settings.get("memory_recall_enabled") is False:
                self._events.emit(RecallEnded("native", turn.scope, Outcome.DISABLED, 0))
        earlier = agent.get_data(TASK_SLOT)
        await run_host_step(partial(live.execute, extension, **kwargs), agent, settings, self._events)
        task = agent.get_data(TASK_SLOT)
        if settings and turn and task is not earlier and isinstance(task, asyncio.Future):
            task.add_done_callback(partial(self._host_task_ended, turn, settings, agent.loop_data.iteration))

    def _search(
        self, hosts: Function | None, is_known: bool, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Not async: the search is tracked from the host's call on, even if the host never awaits it."""
        agent, search = args[0].agent, hosts or _no_search
        settings = self._scopes.settings_for(agent)
        with self._events.contained("recall"):
            is_known = is_known and not any(map(self._patches.stepped_aside.get, SEARCH_PATCHES))
            is_ours = self._supplies(hosts, settings) or is_known
            call = signature(search).bind(*args, **kwargs)
            if settings and {"loop_data", "log_item"} <= call.arguments.keys():
                turn, log_item = turn_of(agent), call.arguments["log_item"]
                if (attempt := turn.attempt) and not attempt.task.done():
                    log_item.update(heading="Memory search skipped: the previous one is still running")
                else:
                    turn.deliver(agent)
                    work = RecallWork(
                        turn.scope,
                        settings,
                        message=(message := message_of(agent)),
                        memory_settings=turn.memory_settings,
                    )
                    work.first_reply = (
                        message.text if turn.memory_settings.get("memory_recall_query_prep") else None
                    )
                    own = OwnRecall(agent, self._patches, settings, turn.memory_settings, log_item)
                    recall = partial(own.run, message) if is_ours else _hosts_recall(search, call, work)
                    attempt = self._begin(agent, turn, work, log_item, recall)
                relay = turn.unstarted[agent.loop_data.iteration] = turn.relay(agent, attempt)
                return relay
        return search(*args, **kwargs)

    def _begin(
        self, agent: Any, turn: Turn, work: RecallWork, log_item: Any, recall: Callable[[], Awaitable[Recall]]
    ) -> Attempt:
        attempt = Attempt(self._runtime, agent, work, log_item)
        # A load that failed as the turn began is this recall's answer: do not run it twice.
        load, turn.load = turn.load or self._loading.open(agent, turn.scope, work.settings), None
        loaded = partial(self._loading.loader.wait, turn.scope, work.settings, load, None) if load else None
        # The rate limit may spare a repeat or an agent, but not a recall that the turn cannot do without.
        is_owed = turn.latest is None and is_from_person(agent)
        is_required = work.settings.recall_required and not turn.recalled
        attempt.start(loaded, recall, charge=not (is_owed or is_required))
        turn.latest = attempt
        return attempt

    def _supplies(self, hosts: Function | None, settings: Settings | None) -> bool:
        """Whether the recall patch has to supply a search that the host lacks."""
        if not (settings and settings.recall_patch_enabled):
            self._events.emit(Noted("recall_patch", {"last_status": "disabled"}))
            return False
        status = "already_present" if hosts else "applied"
        self._events.emit(Counted("recall_patch", status))
        self._events.emit(Noted("recall_patch", {"last_status": status, "last_error": None}))
        return not hosts

    def _host_task_ended(self, turn: Turn, settings: Settings, step: int, task: asyncio.Future[Any]) -> None:
        if not task.cancelled():
            task.exception()  # The attempt has reported it; this keeps asyncio from printing it too.
        elif turn.attempt and turn.attempt.iteration == step:
            turn.attempt.watched.cancel("the turn was stopped")
        relay = turn.unstarted.pop(step, None)
        if settings.coroutine_guard_enabled and close_unstarted(relay):
            self._events.emit(Counted("coroutine_guard", "closed"))


def _hosts_recall(
    search: Function, call: BoundArguments, work: RecallWork
) -> Callable[[], Awaitable[Recall]]:
    """It writes into a scratch copy, never into the prompt: only the wait step decides what gets there."""
    scratch = call.arguments["loop_data"] = copy(call.arguments["loop_data"])
    scratch.extras_persistent = {}

    async def recall() -> Recall:
        work.returned = returned = await search(*call.args, **call.kwargs)
        blocks = dict(scratch.extras_persistent)
        if isinstance(returned, dict):
            blocks |= {key: text for key in FILTERS if isinstance(text := returned.get(key), str) and text}
        candidates = tuple(each for done in work.searches for each in done.candidates)
        found = replace(next(iter(work.searches), Recall(())), candidates=candidates, blocks=blocks)
        # The host does not say which of the candidates it kept.
        shown = "".join(map(str, blocks.values()))
        return found.keeping([each for each in found.kept() if each.text in shown], "host")

    return recall


async def _no_search(extension: Any, log_item: Any, loop_data: Any, **kwargs: Any) -> None:
    raise AttributeError(f"{CLASS_NAME} has no search_memories, and recall_patch_enabled is off")
