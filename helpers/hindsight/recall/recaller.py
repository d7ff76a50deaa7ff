"""Asks a bank, behind its breaker and bucket."""

import json
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from ...core.clock import Clock
from ...core.events import Counted, EventStream, Problem
from ...core.outcomes import FaultKind, Outcome, Unavailable
from ...core.settings import Settings
from ...core.text import head_and_tail
from ..api.client import Client, Server
from ..api.faults import HindsightError
from ..api.replies import Memory, Reflection
from ..bank_guards import BankGuards
from ..banks import Banks, Target
from ..missions import Missions
from ..workspace import Workspace
from .query import build_query, is_searchable

T = TypeVar("T")
MOST_CACHED = 128
SHORTEST_RETRY = 100
SLOW_HINT = (
    "The usual cause is the server's reranker on a CPU: set enable_reranking to false for the bank, or "
    "choose a lighter reranker. Or raise hindsight_recall_deadline_ms."
)


def recall_request(settings: Settings) -> dict[str, Any]:
    request = _common(settings) | {
        "types": settings.hindsight_recall_types or None,
        "prefer_observations": settings.hindsight_prefer_observations,
        "include": {"entities": None},
    }
    if (floor := settings.hindsight_recall_min_score) is not None:
        request["min_scores"] = {"final": floor}  # The one score that every reranker gives.
    return request


def reflect_request(settings: Settings) -> dict[str, Any]:
    return _common(settings) | {"fact_types": settings.hindsight_recall_types or None}


def _common(settings: Settings) -> dict[str, Any]:
    request = {"budget": settings.hindsight_recall_budget, "max_tokens": settings.hindsight_recall_max_tokens}
    if tags := settings.hindsight_recall_tags:
        request |= {"tags": tags, "tags_match": settings.hindsight_recall_tags_match}
    return request


@dataclass
class Recaller:
    client: Client
    banks: Banks
    missions: Missions
    guards: BankGuards
    clock: Clock
    events: EventStream

    def __post_init__(self) -> None:
        self._cache: dict[tuple[Server, str, str], tuple[float, list[Memory]]] = {}

    async def for_message(
        self, workspace: Workspace, query: str, deadline: float, *, charge: bool
    ) -> list[Memory]:
        """Missing `deadline` counts against the breaker, but the call goes on, for the turn's next step."""
        settings, target = workspace.settings, self.banks.target(workspace)
        reflects = settings.hindsight_recall_method == "reflect"
        request = (reflect_request if reflects else recall_request)(settings) | {"query": query}
        asked, cache = json.dumps(request), self._cache
        answered_at, memories = cache.get((workspace.server, target.bank, asked), (None, []))
        ttl = settings.hindsight_recall_cache_ttl_seconds
        if answered_at is not None and self.clock() - answered_at < ttl:
            self.events.emit(Counted("hindsight.counters", "recall_cached"))
            return memories
        if reflects:
            memories = [Memory(text=(await self.reflect(workspace, target, request, deadline, charge)).text)]
        else:
            memories = await self.recall(workspace, target, request, deadline, charge)
        # Into the cache as it was: a retain that finished meanwhile has replaced it.
        cache[workspace.server, self.banks.target(workspace).bank, asked] = self.clock(), memories
        if len(cache) > MOST_CACHED:
            del cache[next(iter(cache))]
        return memories

    def invalidate(self, bank: str) -> None:
        self._cache = {key: entry for key, entry in self._cache.items() if key[1] != bank}

    def retire_unused(self, workspace_of: Callable[[str, str], Workspace]) -> None:
        def in_use(target: Target) -> bool:
            workspace = workspace_of(target.project, target.profile)
            named = (self.banks.target(workspace).bank, *workspace.settings.hindsight_tool_banks)
            return workspace.is_on and target.server == workspace.server.url and target.bank in named

        self.guards.retire(in_use)

    async def recall(
        self,
        workspace: Workspace,
        target: Target,
        request: Mapping[str, Any],
        deadline: float | None = None,
        charge: bool = True,
    ) -> list[Memory]:
        limit = workspace.settings.hindsight_recall_http_timeout_seconds

        async def ask(target: Target, request: Mapping[str, Any]) -> list[Memory]:
            return await self.client.recall(workspace.server, target.bank, request, limit)

        return await self._guarded(workspace, target, request, deadline, charge, ask)

    async def reflect(
        self,
        workspace: Workspace,
        target: Target,
        request: Mapping[str, Any],
        deadline: float | None = None,
        charge: bool = True,
    ) -> Reflection:
        settings, server = workspace.settings, workspace.server

        async def ask(target: Target, request: Mapping[str, Any]) -> Reflection:
            if not target.borrowed:
                await self.missions.apply(server, target.bank, settings)
            limit = settings.hindsight_reflect_timeout_seconds
            return await self.client.reflect(server, target.bank, request, limit)

        return await self._guarded(workspace, target, request, deadline, charge, ask)

    async def _guarded(
        self,
        workspace: Workspace,
        target: Target,
        request: Mapping[str, Any],
        deadline: float | None,
        charge: bool,
        ask: Callable[[Target, Mapping[str, Any]], Awaitable[T]],
    ) -> T:
        server, query = workspace.server, build_query(request["query"], workspace)
        if not is_searchable(query):
            raise Unavailable(Outcome.REJECTED, "the query holds no word to search for")
        if pause := self.client.pause_left(server):
            raise Unavailable(
                Outcome.THROTTLED, f"the server is overloaded, and asked for {pause:.0f} s more"
            )

        async def call() -> T:
            final, text = await self.banks.settle(target, server, workspace), query
            while True:
                try:
                    return await ask(final, {**request, "query": text})
                except HindsightError as error:
                    if error.fault.kind is not FaultKind.TOO_LONG or len(text) < 2 * SHORTEST_RETRY:
                        raise
                    text = head_and_tail(text, len(text) // 2)

        scope, run = self.guards.claim(target, server), self.guards.chain.run
        return await run(scope, workspace.settings, call, deadline=deadline, charge=charge, linger=True)


class DeadlineRecord:
    """Says once for each bank that most of its recalls come too late, and why they probably do."""

    LATEST, FEWEST = 10, 3

    def __init__(self, events: EventStream) -> None:
        self._events = events
        self._missed: dict[str, deque[bool]] = {}
        self._told: set[str] = set()

    def note(self, bank: str, missed: bool, settings: Settings) -> None:
        record = self._missed.setdefault(bank, deque(maxlen=self.LATEST))
        record.append(missed)
        if len(record) < self.FEWEST or sum(record) * 2 <= len(record) or bank in self._told:
            return
        self._told.add(bank)
        cause = SLOW_HINT
        if settings.hindsight_recall_method == "reflect":
            cause = "A reflect runs the server's model. Use the method recall, or a longer deadline."
        message = f"{bank}: {sum(record)} of the last {len(record)} recalls missed the deadline. {cause}"
        self._events.emit(
            Problem("hindsight_slow", bank, "Hindsight answers too slowly", message, passing=True)
        )

    def miss_rates(self) -> dict[str, float]:
        return {bank: sum(record) / len(record) for bank, record in self._missed.copy().items() if record}
