"""Sets a trial recall up as a new chat of the store's project would meet it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

from ...core.outcomes import Outcome, PlainError, Unavailable
from ...core.settings import Settings
from ...guards.faults import Faulted
from ...guards.work import Work, current_work
from ...recall.data import Recall
from ...recall.explain import Trial
from ...runtime import Runtime
from ...store.listing import PROJECT_PREFIX
from .. import a0
from ..hot_patches import HotPatches
from ..scopes import Scopes
from ..stores import StoresArea
from ..stores.native_stores import native_store
from .own import recall_of


class Trials:
    def __init__(self, runtime: Runtime, scopes: Scopes, patches: HotPatches, stores: StoresArea) -> None:
        self._runtime, self._scopes, self._patches, self._stores = runtime, scopes, patches, stores

    async def explain(self, store: str, question: str, expected: str) -> dict[str, Any]:
        trial = await self._runtime.bulkhead.run("dashboard", store, partial(self._set_up, store))
        return await trial.explain(question, expected)

    def _set_up(self, name: str) -> Trial:
        """Blocks."""
        memory_class = a0.memory_class()
        loaded = memory_class.index.get(name)
        store = self._stores.find(name) if loaded is None else None
        visitor = visitor_of(name)
        self._scopes.refresh(visitor)
        if not (settings := self._scopes.settings_for(visitor)):
            raise PlainError(
                "Memory Hardening is off for this store's chats, so Agent Zero's own recall runs."
            )
        # Not through the host, which would move the store to the global embedding model.
        db = (
            loaded
            if store is None
            else self._stores.visit(store, memory_class._get_embedding_config(visitor))
        )
        host = a0.plugins()
        memory_settings = host.get_plugin_config("_memory", visitor) or {}
        try:
            asked = recall_of(memory_settings)
        except (KeyError, TypeError, ValueError) as error:
            raise PlainError(
                f"A recall setting of the Memory plugin is missing or invalid: {error}."
            ) from None
        ports = self._patches.ports(native_store(memory_class(db, name)), settings)
        has_memory = "_memory" in host.get_enabled_plugins(visitor)
        return Trial(
            asked,
            ports if has_memory else replace(ports, pinned=tuple),
            partial(self._guarded, name, settings),
            has_memory and is_recall_on(memory_settings),
            if_unused(name, a0.memory().get_agent_memory_subdir(visitor)),
        )

    async def _guarded(self, name: str, settings: Settings, steps: Callable[[], Awaitable[Recall]]) -> Recall:
        """It obeys the embedder's breakers, and tells them nothing."""
        if refusal := self._runtime.memory.refusal(name, settings):
            raise refusal
        deadline = settings.recall_deadline_sec
        work = Work(name, settings, has_permit=True, due_at=self._runtime.clock() + deadline)
        token = current_work.set(work)
        try:
            async with asyncio.timeout(deadline):
                return await steps()
        except TimeoutError:
            raise Unavailable(Outcome.TIMEOUT, f"no answer within {deadline:g} s") from None
        except Faulted as error:
            raise Unavailable(Outcome.FAILED, error.fault.reason) from error
        finally:
            current_work.reset(token)


def is_recall_on(memory_settings: Mapping[str, Any]) -> bool:
    return bool(memory_settings.get("memory_recall_enabled", True))


def if_unused(name: str, in_use: str) -> tuple[str, ...]:
    note = f"By the Memory plugin's settings, a new chat here uses the store {in_use}, not this one."
    return () if name == in_use else (note,)


def visitor_of(store: str) -> a0.Agent:
    """All that the host reads of an agent to find its settings. A real one would open a chat."""
    project = store.removeprefix(PROJECT_PREFIX) if store.startswith(PROJECT_PREFIX) else ""
    chat = SimpleNamespace(get_data=lambda key, *_, **__: project or None if key == "project" else None)
    return SimpleNamespace(context=chat, config=a0.module("initialize").initialize_agent())
