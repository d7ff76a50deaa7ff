"""The steps that search by keyword while vectors cannot answer. Forget and consolidation never use them."""

import re
from dataclasses import replace
from math import log2

from ..core.text import head_and_tail, well_formed
from ..steps import Ports
from ..store.protocol import SearchRequest
from ..store.words import FILLER
from .data import CANDIDATES, Candidate, Recall, Section
from .retrieve import interleave

BY_KEYWORD = (
    "Found by keyword only, because search by meaning is unavailable: related memories may be missing."
)
WAITING = "Some of these were found by keyword, because they are still waiting to be indexed by meaning."
MOST_PHRASES = 8
LONGEST_READ = 4000
SHORT_TEXT = 100
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。！？]+")
_WORD = re.compile(r"[^\s,;:!?()\"]+")


async def search(recall: Recall, ports: Ports) -> Recall:
    ports.count("keyword_fallback")
    found = [each for section in recall.sections for each in await _search(recall, section, ports)]
    return replace(recall, candidates=tuple(found))


async def add_waiting(recall: Recall, ports: Ports) -> Recall:
    """Memories that have no vector yet, in turns with those that were found by theirs."""
    sections = recall.sections if recall.queries else ()
    waiting = [await _search(recall, section, ports, waiting_only=True) for section in sections]
    if not any(waiting):
        return recall
    ports.count("keyword_fallback")
    merged = [
        candidate
        for section, found in zip(sections, waiting, strict=True)
        for candidate in interleave([recall.kept(section), found], section.most_searched)
    ]
    everything = (*recall.candidates, *(each for found in waiting for each in found))
    return replace(recall, candidates=everything, notes=(*recall.notes, WAITING)).keeping(merged, "merge")


def say_so(recall: Recall, ports: Ports) -> Recall:
    return replace(recall, blocks={name: f"{BY_KEYWORD}\n{text}" for name, text in recall.blocks.items()})


async def _search(
    recall: Recall, section: Section, ports: Ports, *, waiting_only: bool = False
) -> list[Candidate]:
    floor, limit = ports.settings.keyword_fallback_floor, section.most_searched
    found = []
    for phrase in keyword_phrases(recall.message.typed if recall.message else recall.queries[0].text):
        request = SearchRequest(phrase, max(limit, CANDIDATES), floor, section.filter)
        for hit in await ports.store.by_keywords(request, waiting_only=waiting_only):
            if (score := keyword_relevance(hit.score or 0, text := hit.record.text)) >= floor:
                found.append(
                    Candidate(
                        hit.record, section.name, well_formed(text), keyword_score=score, by_keyword=True
                    )
                )
    return interleave([sorted(found, key=lambda candidate: -(candidate.keyword_score or 0))], limit)


def keyword_phrases(text: str) -> list[str]:
    """The whole text, and its first and last sentences: no memory holds most of a long text's words."""
    text = head_and_tail(text, LONGEST_READ)
    sentences = [phrase for phrase in map(_telling_words, _SENTENCE_END.split(text)) if _says_enough(phrase)]
    half = MOST_PHRASES // 2
    return [
        phrase
        for phrase in dict.fromkeys([_telling_words(text), *sentences[:half], *sentences[-half:]])
        if phrase
    ]


def keyword_relevance(share: float, text: str) -> float:
    """A long text holds some of any query's words by chance, so it must hold more of them. All is still 1."""
    return float(share ** (1 + log2(max(1, len(text) / SHORT_TEXT)) / 2))


def _telling_words(text: str) -> str:
    words = (word.strip(".'") for word in _WORD.findall(text.replace("’", "'")))
    return " ".join(word for word in words if word and not FILLER.fullmatch(word))


def _says_enough(phrase: str) -> bool:
    """One word of a longer message would match every memory that has it, with a full score."""
    return " " in phrase or (not phrase.isascii() and len(phrase) > 5)
