"""Moves store loading off the host's loops."""

from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from json import loads
from pathlib import Path
from typing import Any

from ...core.origin import Origin, origin
from ...core.outcomes import Unavailable
from ...core.settings import Settings
from ...guards.work import current_work
from ...write.jobs import current_job
from .. import a0
from ..callers import caller_settings, calling_agent
from ..embedders import Embedders, model_name
from ..knowledge import Knowledge
from ..registry import Function, Patch
from ..scopes import Scopes
from ..stores.handover import Handover
from ..stores.loader import StoreLoader

Load = Callable[[], Awaitable[object]]
LOADS = 3
"""A handover or a change of model can drop a store again just as it has loaded."""
BLOCKS = "A store loads on the loop that all chats share, and a hung embedder takes the host's threads."
PINS = "A job whose chat switches project meanwhile writes its facts into the other project."

_loading_scope: ContextVar[str | None] = ContextVar("memory_hardening.loading", default=None)


class Loading:
    def __init__(
        self,
        scopes: Scopes,
        loader: StoreLoader,
        embedders: Embedders,
        knowledge: Knowledge,
        handover: Handover,
    ) -> None:
        self._scopes, self._embedders, self._knowledge = scopes, embedders, knowledge
        self.loader, self._handover = loader, handover

    def patches(self) -> Sequence[Patch]:
        return (
            Patch(
                "bulkhead", BLOCKS, a0.memory_class, {"get": self._get, "get_by_subdir": self._get_by_subdir}
            ),
            Patch("bulkhead", BLOCKS, lambda: a0.module("models"), {"get_embedding_model": self._model}),
            Patch("pinned_scope", PINS, a0.memory, {"get_agent_memory_subdir": _pinned}),
        )

    def open(self, agent: a0.Agent, scope: str, settings: Settings) -> Future[None] | None:
        """The load of the agent's store, begun if need be. None when it is ready."""
        store = a0.memory_class()
        if (db := store.index.get(scope)) is None or self._knowledge.is_missing_from(db):
            return self._in_background(agent, scope, settings, partial(store.get, agent))
        return self.loader.under_way(scope)

    def _in_background(
        self, agent: a0.Agent | None, scope: str, settings: Settings, load: Load, *, insist: bool = False
    ) -> Future[None]:
        if under_way := self.loader.under_way(scope):
            return under_way

        async def marked() -> None:
            calling_agent.set(agent)
            _loading_scope.set(scope)
            await load()

        config = a0.memory_class()._get_embedding_config(agent)
        embedder = model_name(config.name, config.build_kwargs())
        return self.loader.start(scope, settings, embedder, marked, insist=insist)

    async def _wait(self, scope: str, settings: Settings, load: Future[None] | None, insist: bool) -> None:
        """A tool holds the turn, so it waits for a load no longer than the deadline."""
        if load is None:
            return
        limited = _in_tool() and settings.recall_wait_guard_enabled
        deadline = settings.recall_deadline_sec if limited else None
        try:
            await self.loader.wait(scope, settings, load, deadline, insist=insist)
        except Unavailable as failure:
            if job := current_job():
                raise job.abort(failure) from failure
            raise

    def warm_default_store(self) -> None:
        host, settings = a0.plugins(), self._scopes.settings_for(None)
        if not settings or "_memory" not in host.get_enabled_plugins(None):
            return
        scope = (host.get_plugin_config("_memory") or {}).get("agent_memory_subdir") or "default"
        memory = a0.memory()

        async def warm() -> None:
            # A store that a profile fills with its own model would be re-embedded with the global one.
            label = Path(memory.abs_db_dir(scope), "embedding.json")
            with suppress(OSError, ValueError, KeyError):
                if loads(label.read_bytes())["model_name"] != memory.Memory._get_embedding_config().name:
                    return
            await memory.Memory.get_by_subdir(scope)

        self._in_background(None, scope, settings, warm)

    def _get(self, original: Function) -> Function:
        async def get(agent: a0.Agent, *args: Any, **kwargs: Any) -> Any:
            # Whoever uses a store asks for it first, so this names the caller for the calls that follow.
            calling_agent.set(agent)
            if not caller_settings(self._scopes):
                await self._handover.before_load(lambda: a0.memory().get_agent_memory_subdir(agent))
                return await original(agent, *args, **kwargs)
            scope = a0.memory().get_agent_memory_subdir(agent)
            memory = await self._opened(agent, scope, partial(original, agent, *args, **kwargs))
            # Each turn begins by asking for its store in the loader, so no other caller needs to wait here.
            if _loading_scope.get():
                await self._knowledge.import_if_missing(agent, memory)
            return memory

        return get

    def _get_by_subdir(self, original: Function) -> Function:
        async def get_by_subdir(memory_subdir: str, *args: Any, **kwargs: Any) -> Any:
            memory = await self._opened(
                None, memory_subdir, partial(original, memory_subdir, *args, **kwargs)
            )
            # Only the host's dashboard opens a store without a chat. The mark ends with its request.
            origin.set(origin.get() or Origin("dashboard"))
            return memory

        return get_by_subdir

    async def _opened(self, agent: a0.Agent | None, scope: str, get: Callable[[], Awaitable[Any]]) -> Any:
        if (settings := caller_settings(self._scopes)) and not _loading_scope.get():
            # A ledger opens and takes writes without an embedder, and a tool has no queue to fall back on.
            insist = _in_tool() and self._handover.serving and settings.recall_wait_guard_enabled
            await self._wait(scope, settings, self.loader.under_way(scope), insist)
            for _ in range(LOADS):
                if a0.memory_class().index.get(scope) is not None:
                    break
                load = self._in_background(agent, scope, settings, get, insist=insist)
                await self._wait(scope, settings, load, insist)
        await self._handover.before_load(lambda: scope)
        store = await get()
        if settings:
            self._embedders.guard_stock(store.db, scope)
        return store

    def _model(self, original: Function) -> Function:
        def get_embedding_model(*args: Any, **kwargs: Any) -> Any:
            model, scope = original(*args, **kwargs), _loading_scope.get()
            return model if scope is None else self._embedders.guard(model, scope)

        return get_embedding_model


def _in_tool() -> bool:
    caller = origin.get()
    return bool(caller and caller.cause == "tool" and not current_work.get())


def _pinned(original: Function) -> Function:
    def get_agent_memory_subdir(*args: Any, **kwargs: Any) -> Any:
        work = current_work.get()
        return work.scope if work else _loading_scope.get() or original(*args, **kwargs)

    return get_agent_memory_subdir
