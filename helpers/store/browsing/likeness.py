"""Whether two memories that are near in meaning say the same, or cannot both be true.

Vectors cannot tell: "is in Oslo" is as near to "is in Dublin" as to a rewording. The words can, in part. The
lists are English, with the commonest negations of four more languages.
"""

import re
from dataclasses import dataclass
from enum import Enum
from itertools import takewhile

from ..hybrid import identifiers
from ..words import FILLER, words_of

LEAST_NEARNESS = 0.4
"""A cosine, on a scale where unrelated texts have 0."""
LONGEST_READ = 2000
_NEGATION = re.compile(
    r"n['’]t\b|\b(?:not|no|never|cannot|none|stopped|refuses?|avoids?"
    r"|nicht|kein\w*|nie|niemals|pas|jamais|nunca|não)\b",
    re.IGNORECASE,
)
_IDLE = re.compile(
    "(?:do|does|did|is|are|was|were|has|have|had|ca|wo|could|should|would)n|won|longer|anymore|currently|"
    "still|also|moved|switched|changed|der|die|das|mehr"
)
_UNFRAMED = ("a", "an", "the", "now", "currently", "still")
_NUMBER = re.compile(r"\d+(?:[.,:/-]\d+)*")
_SPELT = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {word: str(number) for number, word in enumerate(_SPELT.split())}
_LABEL = re.compile(
    r"\b[A-Z]{2,}-\d+|#\d+|\b(?i:ticket|issue|invoice|order|case|bug|pr|step|chapter|number|no\.) \d+"
)
"""A number that names the thing, where another is no contradiction."""
_VERB = re.compile("is|are|was|were|has|have|lives|runs|works|uses|ist|sind")
_MANY_OBJECTS = re.compile("(?:like|love|enjoy|hate|dislike|know|own|want|play|visit)(?:s|d|ed)?|allergic")
_ENDING = re.compile("(?<=...)(?:ing|ed|es|e|s|ic|y)$")


class Likeness(Enum):
    """The values are the reasons that the page shows."""

    SAME = "They have the same words."
    SIMILAR = "They say nearly the same."
    NEGATED = "One denies what the other says."
    NUMBER = "They give different numbers."
    DETAIL = "They differ in one detail."

    @property
    def is_conflict(self) -> bool:
        return self not in (Likeness.SAME, Likeness.SIMILAR)


@dataclass(frozen=True, slots=True)
class Reading:
    words: list[str]
    terms: frozenset[str]
    """Stems of the words that carry meaning, without numbers."""
    names: frozenset[str]
    """Those of them that are capitalised or part of an identifier."""
    numbers: frozenset[str]
    labels: frozenset[str]
    negations: int
    subject: str

    @classmethod
    def of(cls, text: str) -> "Reading":
        words = words_of(text := text[:LONGEST_READ])
        terms = [stem(word) for word in words if _is_term(word)]
        named = " ".join([*(word for word in text.split() if word != word.lower()), *identifiers(text)])
        return cls(
            [word for word in words if word not in _UNFRAMED],
            frozenset(terms),
            frozenset(map(stem, words_of(named))).intersection(terms),
            frozenset([*_NUMBER.findall(text), *filter(None, map(_DIGITS.get, words))]),
            frozenset(map(str.lower, _LABEL.findall(text))),
            len(_NEGATION.findall(text)),
            terms[0] if terms else "",
        )


def stem(word: str) -> str:
    return _ENDING.sub("", word)


def _is_term(word: str) -> bool:
    is_number = word.isdigit() or word in _DIGITS
    return not (is_number or FILLER.fullmatch(word) or _IDLE.fullmatch(word) or _NEGATION.fullmatch(word))


def compare(one: Reading, other: Reading, nearness: float) -> Likeness | None:
    if _differ(one.labels, other.labels) or not (shared := one.terms & other.terms):
        return None
    fewer, more = sorted((len(one.terms - shared), len(other.terms - shared)))
    overlap = len(shared) / len(one.terms | other.terms)
    # One says what the other does, give or take a word in five, and perhaps more.
    is_alike = overlap >= 0.5 and fewer <= len(shared) // 5
    if one.negations % 2 != other.negations % 2 and is_alike and (more <= 2 or nearness < 0.9):
        return Likeness.NEGATED
    if _differ(one.numbers, other.numbers):
        return Likeness.NUMBER if is_alike and not _has_other_subject(one, other) else None
    if _differ(one.names - other.terms, other.names - one.terms):
        is_close = more <= 2 and one.subject == other.subject
        return Likeness.DETAIL if is_close and _is_rival(one, other) else None
    if fewer == more == 1 and _one_word_apart(one, other) and not _is_typo(one, other):
        return Likeness.DETAIL if nearness >= 0.7 and _is_rival(one, other) else None
    least = 0.75 if is_alike and len(shared) >= 3 else 0.87 if overlap >= 0.5 else 0.93
    return Likeness.SIMILAR if nearness >= least else None


def _differ(one: frozenset[str], other: frozenset[str]) -> bool:
    """Each has something that the other lacks. One that only adds to the other does not differ from it."""
    return bool(one - other and other - one)


def _frame(one: Reading, other: Reading) -> tuple[list[str], list[str]]:
    """The words that both begin with, and those that both end with."""
    return _start(one.words, other.words), _start(one.words[::-1], other.words[::-1])


def _start(one: list[str], other: list[str]) -> list[str]:
    return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))]


def _one_word_apart(one: Reading, other: Reading) -> bool:
    return sum(map(len, _frame(one, other))) + 1 == len(one.words) == len(other.words)


def _is_typo(one: Reading, other: Reading) -> bool:
    at = len(_frame(one, other)[0])
    return len(one.words[at]) > 3 and set(one.words[at]) == set(other.words[at])


def _has_other_subject(one: Reading, other: Reading) -> bool:
    """They part before their verb: "The staging cache is…" and "The staging database is…"."""
    start, end = _frame(one, other)
    has_verb = any(map(_VERB.fullmatch, start))
    return not has_verb and (any(map(_VERB.fullmatch, end)) or bool(end and not start))


def _is_rival(one: Reading, other: Reading) -> bool:
    """Whether what differs is an answer to one question. Liking tea does not rule out liking chess."""
    start, _ = _frame(one, other)
    return not (_has_other_subject(one, other) or any(map(_MANY_OBJECTS.fullmatch, start[-2:])))
