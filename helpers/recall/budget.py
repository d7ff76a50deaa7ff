"""The steps that fit the candidates into the prompt's budget: one of each fact, and the part that matters."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from math import inf

from ..core.text import head_and_tail
from ..steps import Ports
from ..store import passages
from ..store.hybrid import WORD_WEIGHT, identifiers
from ..store.words import telling_terms, words_of
from .data import Candidate, Recall
from .dates import age_order
from .evidence import is_budgeted
from .keywords import LONGEST_READ

LABEL = 13
"""Characters that a memory's date takes, on average."""
LEAST_SHARED = 0.7
STEM = 5
SOLUTION = "# Solution"
"""Where the host's solutions turn from the problem, which a message resembles, to what was done."""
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
    budgeted = {section.name for section in recall.sections if is_budgeted(section)}
    asked = head_and_tail(recall.message.typed if recall.message else "", LONGEST_READ)
    weights = {term: weight for ranking in recall.rankings for term, weight in ranking.weights.items()}

    def part_of(candidate: Candidate, room: float) -> str:
        text = candidate.text
        if len(text) <= passages.LONG_TEXT or room < passages.PASSAGE // 3:
            return text
        if candidate.record.metadata.get("area") == "solutions":  # Half a procedure is of little use.
            if len(text) <= room:
                return text
            if (fix := text.find(SOLUTION)) >= 0 and room >= passages.LONG_TEXT:
                problem = head_and_tail(text[:fix], passages.PASSAGE)
                return problem + head_and_tail(text[fix:], int(room) - len(problem))
        terms = weights or dict.fromkeys(telling_terms(asked), 1.0)
        return excerpt(text, candidate.passages, terms, identifiers(asked).values())

    def fitted() -> Recall:
        room, kept = ports.settings.recall_budget_chars, []
        for candidate in recall.kept():
            left = room - LABEL if candidate.section in budgeted else inf
            if len(text := part_of(candidate, left)) <= left:
                kept.append(replace(candidate, text=text))
                room -= len(text) + LABEL if candidate.section in budgeted else 0
        return recall.keeping(kept, "budget")

    return await ports.compute(fitted, sum(len(each.text) for each in recall.kept()))


def excerpt(
    text: str, nearness: Mapping[int, float], weights: Mapping[str, float], named: Collection[re.Pattern[str]]
) -> str:
    """The best passage and the better of its neighbours, since a fact may span the cut."""
    parts = passages.split(text)
    least = min(nearness.values(), default=0.0)
    stems = {_stem(term): weight for term, weight in weights.items()}

    def score(number: int) -> tuple[int, float]:
        held = {*map(_stem, words_of(parts[number]))} & stems.keys()
        identified = sum(bool(pattern.search(parts[number])) for pattern in named)
        return identified, nearness.get(number, least) + WORD_WEIGHT * sum(stems[stem] for stem in held)

    best = max(range(len(parts)), key=score)
    beside = max((at for at in (best + 1, best - 1) if 0 <= at < len(parts)), key=score)
    first, last = sorted((best, beside))
    shown = (parts[first] + parts[last]).strip()
    return " ".join([*[OMITTED] * (first > 0), shown, *[OMITTED] * (last < len(parts) - 1)])


def _stem(word: str) -> str:
    return word[:STEM] if word.isalpha() else word


def _wording(text: str) -> list[str]:
    """Signs count, since `C` is not `C++` and `-5` is not `5`."""
    if len(text) > passages.LONG_TEXT:
        return [text]
    return _WORD_OR_SIGN.findall(_SAYS_NOTHING.sub("", text).casefold()) or [text]


def _opens(start: list[str], whole: list[str]) -> bool:
    return len(start) >= LEAST_SHARED * len(whole) and whole[: len(start)] == start
