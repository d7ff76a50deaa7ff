"""What the latest recalls put in their prompts. This is memory text: it stays in RAM, and out of events."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

from ..core.clock import Clock, to_epoch
from ..core.outcomes import Outcome
from ..core.text import head_and_tail
from ..recall.account import LONGEST_TEXT, account
from ..recall.data import Recall
from .last_hour import result_of

KEPT = 30
LONGEST_QUESTION = 200
_WHY_NONE = {
    Outcome.OK: "It found memories, but the prompt had them already or the turn had moved on",
    Outcome.EMPTY: "No memory was similar enough",
    Outcome.TIMEOUT: "It timed out",
    Outcome.LOADING: "It was not ready",
    Outcome.FAILED: "It failed",
    Outcome.REJECTED: "The query was refused",
    Outcome.CANCELLED: "It was cancelled",
}


@dataclass(frozen=True)
class LastRecall:
    backend: str
    scope: str
    chat: str
    started_at: float
    """By the runtime's clock."""
    question: str
    outcome: Outcome
    seconds: float
    detail: str
    memories: Sequence[tuple[str, float | None]]
    """Text and score of each that is in the prompt, for where `found` does not say."""
    found: Recall = field(default_factory=lambda: Recall(()))


class LastRecalls:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = Lock()
        self._recalls: dict[tuple[float, str, str], dict[str, Any]] = {}

    def note(self, recall: LastRecall) -> None:
        """Again at each step of a turn, because a late answer reaches a later prompt."""
        key, shown = (recall.started_at, recall.backend, recall.chat), self._shown(recall)
        with self._lock:
            # A message such as "go on" starts no recall, and keeps the memories of the one before it.
            first = self._recalls.get(key, shown)
            self._recalls[key] = shown | {name: first[name] for name in ("question", "message")}
            if len(self._recalls) > KEPT:
                del self._recalls[min(self._recalls)]

    def clear(self) -> None:
        with self._lock:
            self._recalls.clear()

    def snapshot(self) -> list[dict[str, Any]]:
        """Newest first."""
        with self._lock:
            return [self._recalls[key] for key in sorted(self._recalls, reverse=True)]

    def _shown(self, recall: LastRecall) -> dict[str, Any]:
        why = ": ".join(filter(None, (_WHY_NONE.get(recall.outcome, "It was skipped"), recall.detail)))
        found = account(recall.found)
        memories = found["memories"] or [
            {"text": head_and_tail(text, LONGEST_TEXT), "score": score} for text, score in recall.memories
        ]
        went_well = recall.outcome is Outcome.OK and memories
        return {
            "id": f"{recall.backend} {recall.chat} {recall.started_at}",
            "at": to_epoch(recall.started_at, self._clock),
            "backend": recall.backend,
            "scope": recall.scope,
            "chat": recall.chat,
            "question": head_and_tail(recall.question, LONGEST_QUESTION),
            "message": head_and_tail(recall.question, LONGEST_TEXT),
            "outcome": recall.outcome.value,
            "result": result_of(recall.outcome),
            "seconds": recall.seconds,
            "why": "" if went_well else f"{why.rstrip('.')}.",
            **found,
            "memories": memories,
        }
