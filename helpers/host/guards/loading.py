"""Moves store loading off the host's loops, and puts each store's embedder behind the guards."""

from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from json import loads
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ...core.origin import origin
from ...core.outcomes import Unavailable
from ...core.settings import Settings
from ...native.embedder import EmbedderGuards, GuardedEmbedder
from ...native.embedder_limits import EmbedderLimits
from ...native.jobs import current_job
from ...native.loader import StoreLoader
from ...native.work import current_work
from .. import a0
from ..live_extensions import subclass
from ..registry import Function, Patch
from .turn import turn_of

if TYPE_CHECKING:
    from ...app.plugin import Plugin

Load = Callable[[], Awaitable[object]]
MENDS = "A store loads on the loop that all chats share, and a hung embedder takes the host's threads."
PINS = "A job whose chat switches project meanwhile writes its facts into the other project."

_caller: ContextVar[a0.Agent | None] = ContextVar("memory_hardening.caller", default=None)
_loading_scope: ContextVar[str | None] = ContextVar("memory_hardening.loading", default=None)
_writer_settings: ContextVar[Settings | None] = ContextVar("memory_hardening.writer", default=None)


class Loading:
    def __init__(self, plugin: "Plugin") -> None:
        self._plugin = plugin
        self._runtime = runtime = plugin.runtime
        self.loader = StoreLoader(runtime.memory, runtime.bulkhead)
        self._guards = EmbedderGuards(runtime.memory, runtime.bulkhead, self.caller_settings)
        self._limits: dict[str, EmbedderLimits] = {}
        self.is_half_loaded: Callable[[Any], bool] = lambda db: False
        """Whether `Memory.get` still has slow work to do on a store that is already open."""

    def patches(self) -> Sequence[Patch]:
        openers = {"get": self._get, "get_by_subdir": self._get_by_subdir}
        return (
            Patch("bulkhead", MENDS, lambda: a0.memory().Memory, openers),
            Patch("bulkhead", MENDS, lambda: a0.module("models"), {"get_embedding_model": self._model}),
            Patch("pinned_scope", PINS, a0.memory, {"get_agent_memory_subdir": _pinned}),
        )

    def caller_settings(self) -> Settings | None:
        """Those of whoever is using a store now. None where the plugin is off for them."""
        if work := current_work.get():
            return work.settings
        if settings := _writer_settings.get():
            return settings
        return self._plugin.settings_for(_caller.get()) if self._plugin.scopes.running else None

    def asking_once(self, original: Function) -> Function:
        """Around a write, so that each of its patches need not ask the host for the switches again."""

        async def write(*args: Any, **kwargs: Any) -> Any:
            token = _writer_settings.set(self.caller_settings())
            try:
                return await original(*args, **kwargs)
            finally:
                _writer_settings.reset(token)

        return write

    def name_caller(self, agent: a0.Agent) -> None:
        _caller.set(agent)

    def guard(self, model: Any, scope: str) -> GuardedEmbedder:
        """`model` behind the breaker of the subdir `scope`, and in the bulkhead."""
        if isinstance(model, GuardedEmbedder):
            model = model.model
        options = getattr(model, "kwargs", {})
        name = model_name(getattr(model, "model_name", "embedder"), options)
        limits = EmbedderLimits(
            name,
            self._runtime.clock,
            self._runtime.events,
            lambda: [*a0.secrets().values(), str(options.get("api_key") or "")],
        )
        return GuardedEmbedder(model, scope, self._guards, self._limits.setdefault(name, limits))

    def guard_extension(self, live: type) -> type:
        if live.__name__ != "MemoryInit":
            return live
        loading = self

        async def execute(self: Any, **kwargs: Any) -> None:
            settings = loading._plugin.settings_for(self.agent)
            if not (settings and settings.recall_wait_guard_enabled):
                return await live.execute(self, **kwargs)  # type: ignore[attr-defined,no-any-return]
            # The recall waits for the store, under its own deadline, and reports a failure.
            with loading._plugin.events.contained("memory_init"):
                turn = turn_of(self.agent)
                turn.load = loading.open(self.agent, turn.scope, settings)
            return None

        return subclass(live, execute=execute)

    def open(self, agent: a0.Agent, scope: str, settings: Settings) -> Future[None] | None:
        """The load of the agent's store, begun if need be. None when it is ready."""
        store = a0.memory().Memory
        if (db := store.index.get(scope)) is None or self.is_half_loaded(db):
            return self.in_background(agent, scope, settings, partial(store.get, agent))
        return self.loader.under_way(scope)

    def in_background(
        self, agent: a0.Agent | None, scope: str, settings: Settings, load: Load, *, insist: bool = False
    ) -> Future[None]:
        if under_way := self.loader.under_way(scope):
            return under_way

        async def marked() -> None:
            _caller.set(agent)
            _loading_scope.set(scope)
            await load()

        config = a0.memory().Memory._get_embedding_config(agent)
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

    def is_loader(self) -> bool:
        return _loading_scope.get() is not None

    def warm_default_store(self) -> None:
        host, settings = a0.plugins(), self._plugin.settings_for(None)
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

        self.in_background(None, scope, settings, warm)

    def forget_refusals(self) -> None:
        self._limits.clear()

    def unguard_loaded_stores(self) -> None:
        for db in a0.memory().Memory.index.copy().values():
            cache = getattr(db, "embedding_function", None)
            if isinstance(model := getattr(cache, "underlying_embeddings", None), GuardedEmbedder):
                cache.underlying_embeddings = model.model  # type: ignore[union-attr]

    def _get(self, original: Function) -> Function:
        async def get(agent: a0.Agent, *args: Any, **kwargs: Any) -> Any:
            # Whoever uses a store asks for it first, so this names the caller for the calls that follow.
            _caller.set(agent)
            if not self.caller_settings():
                return await original(agent, *args, **kwargs)
            scope = a0.memory().get_agent_memory_subdir(agent)
            return await self._opened(agent, scope, partial(original, agent, *args, **kwargs))

        return get

    def _get_by_subdir(self, original: Function) -> Function:
        async def get_by_subdir(memory_subdir: str, *args: Any, **kwargs: Any) -> Any:
            return await self._opened(None, memory_subdir, partial(original, memory_subdir, *args, **kwargs))

        return get_by_subdir

    async def _opened(self, agent: a0.Agent | None, scope: str, get: Callable[[], Awaitable[Any]]) -> Any:
        if (settings := self.caller_settings()) and not self.is_loader():
            # A ledger opens and takes writes without an embedder, and a tool has no queue to fall back on.
            insist = _in_tool() and self._plugin.stores.serving and settings.recall_wait_guard_enabled
            await self._wait(scope, settings, self.loader.under_way(scope), insist)
            if a0.memory().Memory.index.get(scope) is None:
                load = self.in_background(agent, scope, settings, get, insist=insist)
                await self._wait(scope, settings, load, insist)
        store = await get()
        # A store that was loaded before the plugin started has the bare model.
        cache = getattr(store.db, "embedding_function", None)
        model = getattr(cache, "underlying_embeddings", None)
        if settings and model and not isinstance(model, GuardedEmbedder):
            cache.underlying_embeddings = self.guard(model, scope)  # type: ignore[union-attr]
        return store

    def _model(self, original: Function) -> Function:
        def get_embedding_model(*args: Any, **kwargs: Any) -> Any:
            model, scope = original(*args, **kwargs), _loading_scope.get()
            return model if scope is None else self.guard(model, scope)

        return get_embedding_model


def _in_tool() -> bool:
    caller = origin.get()
    return bool(caller and caller.cause == "tool" and not current_work.get())


def _pinned(original: Function) -> Function:
    def get_agent_memory_subdir(*args: Any, **kwargs: Any) -> Any:
        work = current_work.get()
        return work.scope if work else _loading_scope.get() or original(*args, **kwargs)

    return get_agent_memory_subdir


def model_name(model: str, kwargs: dict[str, Any]) -> str:
    server = urlsplit(str(kwargs.get("api_base") or "")).netloc.rpartition("@")[2]
    return f"{model} at {server}" if server else model
