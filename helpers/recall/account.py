"""A finished recall as the page and the command line show it. This is memory text: keep it out of events."""

from dataclasses import asdict
from math import inf
from typing import Any

from ..core.text import head_and_tail
from .data import Candidate, Recall
from .reasons import Reason, reason_for

MISSES = 5
LONGEST_TEXT = 2000
LONGEST_BRIEF = 200
LONGEST_QUERY = 500


def account(recall: Recall) -> dict[str, Any]:
    final = fates(recall).values()
    misses = sorted((each for each in final if not is_in_prompt(each)), key=_nearness, reverse=True)
    return {
        "queries": [head_and_tail(query.text, LONGEST_QUERY) for query in recall.queries],
        "memories": [shown(each, reason_for(each, recall)) for each in final if is_in_prompt(each)],
        "misses": [
            shown(each, reason_for(each, recall)) | {"text": brief(each.text)} for each in misses[:MISSES]
        ],
        "reranking": recall.reranking,
    }


def fates(recall: Recall) -> dict[str, Candidate]:
    """By id. A memory that several queries found is listed once, and as kept if any kept it."""
    found: dict[str, Candidate] = {}
    for candidate in sorted(recall.candidates, key=lambda each: not is_in_prompt(each)):
        found.setdefault(candidate.record.id, candidate)
    return found


def is_in_prompt(candidate: Candidate) -> bool:
    return candidate.dropped_by in (None, "pinned")


def shown(candidate: Candidate, reason: Reason) -> dict[str, Any]:
    return {
        "id": candidate.record.id,
        "text": head_and_tail(candidate.text, LONGEST_TEXT),
        "score": candidate.score,
        "vector_score": candidate.vector_score,
        "keyword_score": candidate.keyword_score,
        "rank_score": candidate.rank_score,
        "by_keyword": candidate.by_keyword,
        "dropped_by": None if is_in_prompt(candidate) else candidate.dropped_by,
        **asdict(reason),
    }


def brief(text: str) -> str:
    return head_and_tail(" ".join(head_and_tail(text, LONGEST_TEXT).split()), LONGEST_BRIEF)


def _nearness(candidate: Candidate) -> tuple[float, float]:
    return -inf if candidate.rank_score is None else candidate.rank_score, candidate.score or 0
