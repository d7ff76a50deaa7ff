"""A trial recall: the real steps, without a language model, and with nothing counted."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from heapq import nsmallest
from typing import Any

from ..core.events import EventStream
from ..core.outcomes import PlainError, Unavailable
from ..core.text import well_formed
from ..steps import Ports, run
from ..store.pins import pin_of
from ..store.protocol import SearchRequest
from ..store.records import Record
from . import pipeline, query, reasons
from .account import LONGEST_TEXT, account, brief, fates, is_in_prompt, shown
from .data import CANDIDATES, Candidate, Message, Recall

MOST_MATCHES = 6
LONGEST_QUESTION = 20_000
Guard = Callable[[Callable[[], Awaitable[Recall]]], Awaitable[Recall]]
"""Runs the steps that need the embedder. Raises Unavailable."""


class NoChat:
    async def prepare_query(self, message: str, history: str) -> str:
        return ""

    async def pick_relevant(self, texts: list[str], message: str, history: str) -> None:
        return None

    def block(self, section: str, text: str) -> str:
        return text


@dataclass(frozen=True)
class Trial:
    asked: Recall
    """With the `_memory` plugin's settings, and no message yet."""
    ports: Ports
    guard: Guard
    is_recall_on: bool = True
    notes: tuple[str, ...] = ()

    async def explain(self, question: str, expected: str = "") -> dict[str, Any]:
        """`expected` is a memory's id, or words that it holds."""
        question, expected = well_formed(question).strip(), well_formed(expected).strip()
        if not 0 < len(question) <= LONGEST_QUESTION:
            raise PlainError(f"A question has 1 to {LONGEST_QUESTION:,} characters.")
        matches = await self.ports.store.scan(lambda held: _matching(held, expected)) if expected else []
        asked = replace(
            self.asked,
            message=Message(f"user: {question}", question),
            chat=NoChat(),
            prepares_query=False,
            post_filters=False,
            watched=matches[0].id if matches else "",
        )
        recall, obstacle, notes = await self._recall(asked)
        if expected and not matches:
            notes.append(
                "No memory of this store has that id or all of those words. It may be in another store, "
                "or never have been saved. The store's history shows whether it was deleted."
            )
        return {
            "store": self.ports.store.name,
            "question": question,
            "notes": [*self.notes, *notes],
            **account(recall),
            "memory": await self._fate(matches[0], recall, obstacle) if matches else None,
            "other_matches": [{"id": each.id, "text": brief(each.text)} for each in matches[1:]],
        }

    async def _recall(self, asked: Recall) -> tuple[Recall, reasons.Reason | None, list[str]]:
        """The recall, what kept it from searching at all, and what the user should know about it."""
        if not self.is_recall_on:
            return asked, reasons.RECALL_IS_OFF, [reasons.RECALL_IS_OFF.reason]
        ports = replace(self.ports, events=EventStream())
        try:
            recall = await self.guard(lambda: run(pipeline.RECALL, asked, ports))
        except Unavailable as failure:
            note = f"Search by meaning is unavailable: {str(failure).rstrip('.')}."
            if not pipeline.can_fall_back(ports):
                return asked, reasons.NO_SEARCH, [note]
            return (
                await run(pipeline.KEYWORD_RECALL, asked, ports),
                None,
                [f"{note} This is by keyword alone."],
            )
        return recall, None, self._differences(recall)

    def _differences(self, recall: Recall) -> list[str]:
        assert recall.message
        notes = {
            "A real recall has the utility model write its query (memory_recall_query_prep). "
            "This used the question itself.": self.asked.prepares_query,
            "A real recall lets the utility model drop some of these (memory_recall_post_filter).": (
                self.asked.post_filters
            ),
            "A real recall's query also holds the chat's history, so its scores differ.": not (
                self.asked.prepares_query or query.asks_briefly(recall.message, self.ports)
            ),
            "Hybrid recall is not calibrated for this store yet, so the similarity threshold decided.": (
                query.is_hybrid(self.ports) and not recall.rankings and bool(recall.candidates)
            ),
        }
        return [note for note, applies in notes.items() if applies]

    async def _fate(self, record: Record, recall: Recall, obstacle: reasons.Reason | None) -> dict[str, Any]:
        found = fates(recall).get(record.id) or Candidate(record, "memories", record.text, dropped_by="rank")
        if record.text in self.ports.pinned():  # Also where no step has run.
            found = replace(found, dropped_by="pinned")
        elif pin_of(record) and found.dropped_by and not obstacle:
            return shown(found, reasons.PIN_DOES_NOT_FIT)
        if obstacle and not is_in_prompt(found):
            return shown(replace(found, dropped_by="not_searched"), obstacle)
        if (
            recall.queries
            and found.dropped_by in ("rank", "weak", "no_need")
            and await self._is_waiting(record)
        ):
            return shown(replace(found, dropped_by="waiting"), reasons.WAITING)
        return shown(found, reasons.reason_for(found, recall))

    async def _is_waiting(self, record: Record) -> bool:
        request = SearchRequest(record.text[:LONGEST_TEXT], CANDIDATES)
        waiting = await self.ports.store.by_keywords(request, waiting_only=True)
        return any(hit.record.id == record.id for hit in waiting)


def _matching(held: Mapping[str, Record], expected: str) -> list[Record]:
    """The shortest first, since the words say most about those."""
    if record := held.get(expected):
        return [record]
    words = expected.casefold().split()
    found = (each for each in held.values() if all(map(each.text.casefold().__contains__, words)))
    return nsmallest(MOST_MATCHES, found, key=lambda each: len(each.text))
