"""Imports the knowledge files of loaded stores again when they change. No turn waits for any of it."""

from concurrent.futures import Future
from functools import cache, partial
from pathlib import Path
from typing import Any

from ..guards.thread_loop import thread_loop
from ..runtime import Runtime
from . import a0
from .area import Area
from .callers import calling_agent
from .knowledge import Knowledge
from .knowledge_files import Place, Sources, Stamps
from .scopes import Scopes

PAUSE_SECONDS = 2
PAUSE_PER_LOOK = 50
"""A large or slow folder is looked at less often, so that looking takes a fiftieth of the time at most."""


class KnowledgeWatch(Area):
    """It polls, since folders that are mounted into a container often send no events."""

    def __init__(self, runtime: Runtime, scopes: Scopes, knowledge: Knowledge) -> None:
        self._runtime, self._scopes, self._knowledge = runtime, scopes, knowledge
        self._look: Future[None] | None = None
        self._imports: dict[str, Future[None]] = {}
        self._next_look = 0.0

    def tick(self) -> None:
        is_due = self._knowledge.has_imported and self._runtime.clock() >= self._next_look
        if is_due and (self._look is None or self._look.done()):
            self._look = self._runtime.bulkhead.submit("knowledge watch", "", self._look_at_all)

    def _look_at_all(self) -> None:
        clock, stamps_in = self._runtime.clock, cache(Place.stamps)  # Stores share the global folders.
        began = clock()
        with self._runtime.events.contained("knowledge_watch"):
            self._imports = {scope: each for scope, each in self._imports.items() if not each.done()}
            for scope, db in a0.memory_class().index.copy().items():
                if scope in self._imports or not (sources := self._knowledge.sources_of(scope, db)):
                    continue
                found = {file: each for place in sources.places for file, each in stamps_in(place).items()}
                before = sources.last_look
                if sources.is_due(found, clock()):
                    work = partial(self._import, scope, db, sources, before)
                    self._imports[scope] = self._runtime.bulkhead.submit("knowledge import", "", work)
        self._next_look = clock() + max(PAUSE_SECONDS, PAUSE_PER_LOOK * (clock() - began))

    def _import(self, scope: str, db: Any, sources: Sources, at_rest: Stamps) -> None:
        with self._runtime.events.contained("knowledge_watch"), thread_loop() as loop:
            host = a0.memory()
            # The import would make the folders of a deleted project again.
            if host.Memory.index.get(scope) is db and Path(host.abs_db_dir(scope)).is_dir():
                calling_agent.set(self._user_of(scope))
                loop.run_until_complete(
                    self._knowledge.import_changes(host.Memory(db, scope), sources, at_rest)
                )

    def _user_of(self, scope: str) -> a0.Agent | None:
        """An agent whose settings apply to the store. Without an open chat, the global ones do."""
        agents = [chat.agent0 for chat in a0.contexts().all() if hasattr(chat, "agent0")]
        users = [agent for agent in agents if a0.memory().get_agent_memory_subdir(agent) == scope]
        return next(filter(self._scopes.settings_for, users), users[0] if users else None)
