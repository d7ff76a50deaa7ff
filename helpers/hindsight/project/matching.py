"""Finds the sections that a message is about, by their words and without a server."""

import heapq
import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.text import head_and_tail

LONGEST_MESSAGE = 2000
LONGEST_SECTION = 1200
SHORT_MESSAGE_TERMS = 4
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"
_WORD = re.compile(rf"[^\W_{_UNSPACED}]{{2,40}}")
_PAIR = re.compile(rf"(?=([{_UNSPACED}]{{2}}))")
_ENDINGS = ("ing", "ies", "ed", "es", "s", "e", "y")
_HEADING = re.compile(r"#{1,6} +(.*)")
_COMMON_WORDS = """
about after again all also am an and any are as at be because been before but by can could did do does for
from get had has have he hello her here hey hi his how if in into is it its just know let like ll me more my
need no not now of ok on one or our out please re she should so some tell than thanks that the their them then
there these they this those to up us use used uses using ve want was we were what when where which who why
will with would yes you your
"""
_COMMON = frozenset(_COMMON_WORDS.split())


@dataclass(frozen=True, slots=True)
class Section:
    source: str
    heading: str
    text: str


def terms(text: str) -> set[str]:
    """The stems of its telling words, and each pair of characters in scripts that have no spaces."""
    lowered = text.casefold()
    stems = set(map(_stem, set(_WORD.findall(lowered)) - _COMMON))
    return stems if lowered.isascii() else stems.union(_PAIR.findall(lowered))


def _stem(word: str) -> str:
    if word.endswith(_ENDINGS) and not word.endswith("ss"):
        for ending in _ENDINGS:
            if word.endswith(ending) and len(word) - len(ending) >= 3:
                return word[: -len(ending)]
    return word


def by_heading(markdown: str) -> Iterator[tuple[str, str]]:
    heading, fenced = "", False
    lines: list[str] = []
    for line in markdown.splitlines():
        fenced ^= line.lstrip().startswith("```")
        if not fenced and (found := _HEADING.match(line)):
            yield heading, "\n".join(lines)
            heading, lines = found[1].strip("# "), []
        else:
            lines.append(line)
    yield heading, "\n".join(lines)


class SectionIndex:
    def __init__(self, sections: Sequence[Section]) -> None:
        self._sections = sections
        self._headings = [terms(section.heading) for section in sections]
        self._holding: dict[str, array[int]] = defaultdict(lambda: array("i"))
        for number, section in enumerate(sections):
            for term in terms(section.text) | self._headings[number]:
                self._holding[term].append(number)

    def __len__(self) -> int:
        return len(self._sections)

    def match(self, message: str, floor: float, most: int) -> list[Section]:
        """Best first. A word counts 1 if one section holds it, and less the more do."""
        asked, count = terms(head_and_tail(message, LONGEST_MESSAGE)), len(self._sections)
        if not (holding := [self._holding[term] for term in asked & self._holding.keys()]):
            return []
        numbers, sizes = np.frombuffer(b"".join(holding), np.intc), np.array([*map(len, holding)])
        rarity = np.repeat(np.log1p(count / sizes) / math.log1p(count), sizes)
        weights, hits = np.bincount(numbers, rarity).tolist(), np.bincount(numbers).tolist()
        # No section matches most of a long message, so each further word asks for less.
        whole = min(len(asked), SHORT_MESSAGE_TERMS) + math.sqrt(max(0, len(asked) - SHORT_MESSAGE_TERMS))
        fitting = [
            number
            for number, found in enumerate(hits)
            # One shared word is chance, unless it is the whole message or heads the section.
            if found
            and weights[number] >= floor * whole
            and (found > 1 or len(asked) == 1 or asked & self._headings[number])
        ]
        return [self._sections[number] for number in heapq.nlargest(most, fitting, key=weights.__getitem__)]
