"""Answers by keyword while vectors cannot. Only readers get this: never forget or consolidation."""

import asyncio
from collections.abc import Sequence
from typing import Any

from ...core.outcomes import Outcome, Unavailable
from ...core.settings import Settings
from ...native.query import keyword_phrases, keyword_relevance, spoken_text
from ...native.work import RecallWork, current_work
from .. import a0
from ..guards.attempt import Attempt, note_scores, recall_scores
from ..guards.search import gather, render
from ..guards.turn import Turn
from ..registry import Function, Patch
from .filters import ledger_filters
from .marker import BackgroundMarker
from .mend import Mend, has_ledger, memory_class
from .search import in_turns
from .tool_call import tool_running

CANDIDATES = 100
FALLBACK_SECONDS = 0.5
"""What a turn that has already waited its deadline may spend on top."""
BY_KEYWORD = (
    "Found by keyword only, because search by meaning is unavailable: related memories may be missing."
)
WAITING = "Some of these were found by keyword, because they are still waiting to be indexed by meaning."


class KeywordFallback(Mend):
    name = "keyword_fallback"

    def patches(self) -> Sequence[Patch]:
        return (self.patch(memory_class, search_similarity_threshold=self._searching),)

    async def recall(self, agent: a0.Agent, turn: Turn, attempt: Attempt, marker: BackgroundMarker) -> None:
        """Fill the prompt of a turn whose recall failed, was skipped or is late."""
        db, settings = memory_class().index.get(turn.scope), attempt.settings
        if (
            not (settings.keyword_fallback_enabled and has_ledger(db))
            or attempt.reported is Outcome.CANCELLED
        ):
            return
        memory, typed = (
            memory_class()(db, turn.scope),
            spoken_text(getattr(agent.last_user_message, "content", "")),
        )

        async def search(limit: int, area_filter: str) -> list[Any]:
            found = await _by_words(memory, typed, limit, area_filter, settings)
            return marker.labelled(found) if settings.background_marker_enabled else found

        recall_scores.set(attempt.scores)
        try:
            async with asyncio.timeout(FALLBACK_SECONDS):
                found = await gather(turn.memory_settings, search)
        except TimeoutError:
            self.count("timeouts")
            return
        extras: dict[str, Any] = {}
        counts = render(agent, turn.memory_settings, found, extras, attempt.log_item)
        turn.kept = {key: f"{BY_KEYWORD}\n{text}" for key, text in extras.items()}
        attempt.note_fallback(f"{counts} found by keyword")
        self.count()

    def _searching(self, original: Function) -> Function:
        async def search(
            memory: Any, query: str, limit: int, threshold: float, filter: str = "", **newer: Any
        ) -> Any:
            tool, work = tool_running("load"), current_work.get()
            vectors = original(memory, query, limit, threshold, filter, **newer)
            if not (has_ledger(memory.db) and (tool or isinstance(work, RecallWork))):
                return await vectors
            try:
                found = await vectors
            except Unavailable as failure:
                if not tool:
                    raise  # A recall has to fail first, so that its breaker hears of it.
                self.count()
                tool.notes.append(f"{BY_KEYWORD} ({str(failure).rstrip('.')}.)")
                return await _by_words(memory, query, limit, filter, self.settings)
            if not memory.db.store.waiting:
                return found
            text = (
                spoken_text(getattr(work.message, "content", "")) if isinstance(work, RecallWork) else query
            )
            waiting = await _by_words(memory, text, limit, filter, self.settings, waiting_only=True)
            if waiting:
                self.count()
                if tool:
                    tool.notes.append(WAITING)
            return in_turns([found, waiting], limit)

        return search


async def _by_words(
    memory: Any, text: str, limit: int, condition: str, settings: Settings, *, waiting_only: bool = False
) -> list[Any]:
    options = {"floor": settings.keyword_fallback_floor, "waiting_only": waiting_only}
    options |= ledger_filters(memory, condition)
    hits = [
        (document, relevance)
        for phrase in keyword_phrases(text)
        for document, share in await memory.db.asearch_words(phrase, max(limit, CANDIDATES), **options)
        if (relevance := keyword_relevance(share, document.page_content)) >= settings.keyword_fallback_floor
    ]
    note_scores(sorted(hits, key=lambda hit: hit[1]))
    best: dict[str, Any] = {}
    for document, _ in sorted(hits, key=lambda hit: -hit[1]):
        best.setdefault(document.metadata["id"], document)
    return list(best.values())[:limit]
