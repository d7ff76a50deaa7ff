"""What a recall asks for: the query that the embedder reads, and the phrases that a keyword search tries."""

import json
import re
from contextlib import suppress
from math import log2

from ..core.text import head_and_tail

QUESTION_SHARE = 0.75
MOST_PHRASES = 8
LONGEST_READ = 4000
SHORT_TEXT = 100
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。！？]+")
_WORD = re.compile(r"[^\s,;:!?()\"]+")
# A small store cannot learn from frequency that these say nothing. Other languages rely on frequency alone.
_FILLER = re.compile(
    "a|about|again|am|an|and|any|anything|are|as|at|be|been|but|by|can|could|did|do|does|for|from|get|had|"
    "has|have|hello|hey|hi|how|i|i'm|if|in|into|is|it|it's|its|just|know|me|my|need|no|not|now|of|ok|okay|"
    "on|or|our|please|recall|remember|remind|should|so|some|tell|than|thank|thanks|that|the|their|them|"
    "then|there|these|they|this|to|up|us|was|we|were|what|what's|when|where|which|who|whom|whose|why|will|"
    "with|would|yes|you|your",
    re.IGNORECASE,
)


def fit_query(query: str, question: str, budget: int) -> str:
    """Cut the host's query, the question followed by history, to about `budget` bytes of UTF-8.

    Bytes track tokens across scripts far better than characters do.
    """
    if _size(query) <= budget:
        return query
    if not (question and query.startswith(question)):
        return _ends(query, budget)
    # On a turn's first step the history ends with the question itself.
    history = query.removeprefix(question).strip().removesuffix(question.strip()).rstrip()
    asked = _ends(question, max(int(budget * QUESTION_SHARE), budget - _size(history) - 2))
    return f"{asked}\n\n{_tail(history, budget - _size(asked) - 2)}".rstrip()


def short_queries(question: str, newest: str, budget: int) -> list[str]:
    """The question alone, and with the newest message.

    A small model averages all that it reads into one vector. History drowns a question that stands by itself,
    and a question such as "how often is that?" says nothing without it, so each gets a query.
    """
    alone = _ends(question, budget)
    if not newest.strip():
        return [alone]
    asked = _ends(question, budget // 4)
    return [alone, f"{asked}\n{_tail(newest, budget // 2)}"]


def spoken_text(content: object) -> str:
    """A message without the JSON that the host wraps it in, whose keys say nothing of its subject."""
    if isinstance(content, str) and content.lstrip().startswith("{"):
        with suppress(ValueError, KeyError, TypeError):
            content = json.loads(content)["tool_args"]
    parts = content.values() if isinstance(content, dict) else [content]
    return "\n".join(part for part in parts if isinstance(part, str))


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
    return " ".join(word for word in words if word and not _FILLER.fullmatch(word))


def _says_enough(phrase: str) -> bool:
    """One word of a longer message would match every memory that has it, with a full score."""
    return " " in phrase or (not phrase.isascii() and len(phrase) > 5)


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _tail(text: str, budget: int) -> str:
    return text[-budget:].encode(errors="replace")[-budget:].decode(errors="ignore") if budget > 0 else ""


def _ends(text: str, budget: int) -> str:
    limit = budget
    while _size(short := head_and_tail(text, limit)) > budget:
        limit = len(short) * budget // _size(short)
    return short
