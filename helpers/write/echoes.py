"""Keeps what memory gave a chat from coming back as a new fact, which could undo a later correction."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from . import wording

MOST_KNOWN = 300
LONGEST = 3000
"""Characters of a text that are compared."""
LEAST_OF_FACT, LEAST_OF_MEMORY = 0.6, 0.75
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_RESULT = re.compile(
    rf'("tool_name": "memory(?:_load|_manage|_forget|_delete)?", "tool_result": )({_STRING})'
)
_MESSAGE = re.compile(rf'"user_(?:message|intervention)": ({_STRING})')
_ESCAPE = re.compile(r'(\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))|\\')
_LEFT_OUT = '"(already in memory)"'
_NAME = re.compile(r"(?<=\s)[A-Z]\w+|\w*\d\w*")
_LEFT_BEHIND = re.compile(r"\b(?:from|instead of) (?:(?!to\b)\w+ ?){1,3}", re.IGNORECASE)
_REFERS_BACK = re.compile(
    r"\b(?:back(?! up)|again|after all|wieder|zurück|\w+ed (?:it|them))\b", re.IGNORECASE
)
_CHANGED_BACK = re.compile(r"\wed\b.* back\W*$")
_SIGN = re.compile(r"(?<=\w)#|[+<>=%$€£]|(?<!\w)-(?=\d)")


class Known:
    """The texts that one chat was shown or has memorized, newest last. Both of the host's loops use it."""

    def __init__(self) -> None:
        self.texts: tuple[str, ...] = ()

    def add(self, texts: Iterable[str]) -> None:
        if new := [text[:LONGEST] for text in texts]:
            self.texts = tuple(dict.fromkeys([*self.texts, *new]))[-MOST_KNOWN:]


@dataclass(frozen=True, slots=True)
class History:
    text: str
    """For the extractor: without the results of memory's tools."""
    results: tuple[str, ...]
    messages: tuple[str, ...]
    """The user's."""

    @classmethod
    def of(cls, text: str) -> "History":
        results = _decoded(found[2] for found in _RESULT.finditer(text))
        return cls(_RESULT.sub(rf"\1{_LEFT_OUT}", text), results, _decoded(_MESSAGE.findall(text)))


def latest_statements(messages: tuple[str, ...]) -> str:
    """The last message without its questions."""
    sentences = wording.sentences(messages[-1][:LONGEST]) if messages else []
    return " ".join(sentence for sentence in sentences if not sentence.endswith(("?", "？")))


def without_echoes(facts: list[str], known: Iterable[str], messages: tuple[str, ...]) -> list[str]:
    """Those that do more than repeat one of `known`. What the user has just said is theirs, and no echo."""
    if not facts:
        return []
    parts = {part: wording.stems(part) for text in known for part in _parts(text)}
    stated = latest_statements(messages)
    spoken = wording.stems(stated)
    theirs = {stem for message in messages for stem in wording.stems(message[:LONGEST])}

    def is_echo(fact: str) -> bool:
        words = wording.stems(fact)
        if not words or _states(stated, fact):
            return False
        # The agent's answer rewords a memory. That is safe to assume only if the user has stated nothing.
        may_reword = messages and not spoken
        fixed = theirs.union(wording.stems(" ".join(_NAME.findall(fact)))) if may_reword else set(words)
        return any(
            _repeats(fact, words, fixed, part, others) and (may_reword or _is_past(fact) == _is_past(part))
            for part, others in parts.items()
        )

    return [fact for fact in facts if not is_echo(fact[:LONGEST])]


def _states(said: str, fact: str) -> bool:
    """Naming a fact's subject is not enough. Its value is taken to be its last name, number or word."""
    words = wording.stems(fact)
    value = (wording.stems(" ".join(_NAME.findall(fact))) or words)[-1]
    if not (told := set(words).intersection(wording.stems(said))):
        return False
    denial = any(wording.denies(one) for one in wording.clauses(fact) if value in wording.stems(one))
    for sentence in wording.sentences(said):
        corrects = wording.tells_of_change(sentence) or wording.denies(sentence)
        current = _LEFT_BEHIND.sub("", sentence) if corrects and not _LEFT_BEHIND.search(fact) else sentence
        for clause in wording.clauses(current):
            its = set(wording.stems(clause))
            if told.isdisjoint(its) or wording.denies(clause) != denial:
                continue
            # "It is in Oslo now" leaves the subject out, where "Book a flight to Oslo now" has another.
            adds_little = len(its - told - {"back"}) <= 1
            if value not in its:
                if adds_little and _CHANGED_BACK.search(clause):
                    return True
            elif len(told) > len(set(words)) / 2 or (
                corrects and (adds_little or _REFERS_BACK.search(clause))
            ):
                return True
    return False


def _parts(text: str) -> Iterator[str]:
    """A tool's result lists each memory's metadata, and then its content."""
    for memory in text.split("\nContent: "):
        yield memory[:LONGEST]
        yield memory[:LONGEST].partition("\n\n")[0]
        yield from wording.sentences(memory[:LONGEST])


def _repeats(fact: str, words: list[str], fixed: set[str], text: str, others: list[str]) -> bool:
    """Most of the words of each, in one order. None of the `fixed` words may be new."""
    if (new := set(words).difference(others)) & fixed or len(new) == len(set(words)):
        return False
    if (wording.denies(fact), _SIGN.findall(fact)) != (wording.denies(text), _SIGN.findall(text)):
        return False
    shared = sum(block.size for block in SequenceMatcher(None, words, others, False).get_matching_blocks())
    in_order = shared == sum(word in others for word in words)
    return in_order and shared >= LEAST_OF_FACT * len(words) and shared >= LEAST_OF_MEMORY * len(others)


def _is_past(text: str) -> bool:
    return bool(re.search(r"\b(?:was|were|had|used to)\b", text))


def _decoded(strings: Iterable[str]) -> tuple[str, ...]:
    """A queued history was redacted, which can leave half an escape."""
    return tuple(json.loads(_ESCAPE.sub(r"\1", each), strict=False) for each in strings)
