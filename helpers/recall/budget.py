"""The steps that fit the candidates into the prompt's budget: one of each fact, and the part that matters."""

import re
from collections.abc import Mapping
from dataclasses import replace

from ..steps import Ports
from ..store import passages
from ..store.hybrid import WORD_WEIGHT
from ..store.words import telling_terms, words_of
from .data import Candidate, Recall
from .dates import age_order

LABEL = 13
"""Characters that a memory's date takes, on average."""
LEAST_SHARED = 0.7
STEM = 5
OMITTED = "[...]"
_WORD_OR_SIGN = re.compile(r"\w+|[^\w\s.,!;:'’\"。，]")
_SAYS_NOTHING = re.compile(r"(?:^A|\b(?:a|[Aa]n|[Tt]he|also|really|very|just))\s+(?=\w)")


def fold(recall: Recall, ports: Ports) -> Recall:
    """A memory goes when a newer one says the same words, or opens with them and adds few.

    Not by their vectors: two facts that conflict, or two tickets, are nearer to each other than paraphrases.
    """
    kept: list[tuple[list[str], Candidate]] = []
    by_opening: dict[tuple[str, ...], list[int]] = {}
    for candidate in recall.kept():
        words = _wording(candidate.record.text)
        alike = by_opening.setdefault(tuple(words[:3]), [])
        for at in alike:
            others, other = kept[at]
            if _opens(others, words) and age_order(candidate) > age_order(other):
                kept[at] = (words, candidate)
                break
            if _opens(words, others) and age_order(candidate) <= age_order(other):
                break
        else:
            alike.append(len(kept))
            kept.append((words, candidate))
    return recall.keeping((candidate for _, candidate in kept), "duplicate")


async def fill(recall: Recall, ports: Ports) -> Recall:
    """Best first. One that does not fit makes way for a shorter one."""
    budgeted = {section.name for section in recall.sections if section.is_budgeted}
    weights = {term: weight for ranking in recall.rankings for term, weight in ranking.weights.items()}
    weights = weights or dict.fromkeys(telling_terms(recall.message.typed if recall.message else ""), 1.0)

    def fitted() -> Recall:
        room, kept = ports.settings.recall_budget_chars, []
        for candidate in recall.kept():
            text, counts = candidate.text, candidate.section in budgeted
            # Half a procedure is of little use, so a solution stays whole if it can.
            is_whole = candidate.record.metadata.get("area") == "solutions" and (
                not counts or len(text) + LABEL <= room
            )
            if (
                len(text) > passages.LONG_TEXT
                and not is_whole
                and (not counts or room > passages.PASSAGE // 3)
            ):
                text = excerpt(text, candidate.passages, weights)
            if not counts or len(text) + LABEL <= room:
                kept.append(replace(candidate, text=text))
                room -= (len(text) + LABEL) * counts
        return recall.keeping(kept, "budget")

    return await ports.compute(fitted, sum(len(each.text) for each in recall.kept()))


def excerpt(text: str, nearness: Mapping[int, float], weights: Mapping[str, float]) -> str:
    """The best passage and the better of its neighbours, since a fact may span the cut."""
    parts = passages.split(text)
    least = min(nearness.values(), default=0.0)
    stems = {term[:STEM]: weight for term, weight in weights.items()}

    def score(number: int) -> float:
        held = {word[:STEM] for word in words_of(parts[number])} & stems.keys()
        return nearness.get(number, least) + WORD_WEIGHT * sum(stems[stem] for stem in held)

    best = max(range(len(parts)), key=score)
    beside = max((at for at in (best + 1, best - 1) if 0 <= at < len(parts)), key=score)
    first, last = sorted((best, beside))
    shown = (parts[first] + parts[last]).strip()
    return " ".join([*[OMITTED] * (first > 0), shown, *[OMITTED] * (last < len(parts) - 1)])


def _wording(text: str) -> list[str]:
    """Signs count, since `C` is not `C++` and `-5` is not `5`."""
    if len(text) > passages.LONG_TEXT:
        return [text]
    return _WORD_OR_SIGN.findall(_SAYS_NOTHING.sub("", text).casefold()) or [text]


def _opens(start: list[str], whole: list[str]) -> bool:
    return len(start) >= LEAST_SHARED * len(whole) and whole[: len(start)] == start
