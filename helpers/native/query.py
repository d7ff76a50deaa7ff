"""What a recall asks for: the query that the embedder reads, and the phrases that a keyword search tries."""

import re

from ..core.text import head_and_tail

QUESTION_SHARE = 0.75
MOST_PHRASES = 8
LONGEST_READ = 4000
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
    room = budget - _size(asked) - 2
    newest = history.encode(errors="replace")[-room:].decode(errors="ignore") if room > 0 else ""
    return f"{asked}\n\n{newest}".rstrip()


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


def _telling_words(text: str) -> str:
    words = (word.strip(".'") for word in _WORD.findall(text.replace("’", "'")))
    return " ".join(word for word in words if word and not _FILLER.fullmatch(word))


def _says_enough(phrase: str) -> bool:
    """One word of a longer message would match every memory that has it, with a full score."""
    return " " in phrase or (not phrase.isascii() and len(phrase) > 5)


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _ends(text: str, budget: int) -> str:
    limit = budget
    while _size(short := head_and_tail(text, limit)) > budget:
        limit = len(short) * budget // _size(short)
    return short
