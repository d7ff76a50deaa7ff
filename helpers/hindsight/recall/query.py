"""From what the person typed to what Hindsight is asked."""

import re

from ...core.text import head_and_tail
from ..workspace import Workspace
from .block import without_blocks

MOST_TOKENS = 480
"""Servers allow 500. Past that, 0.9 refuses the query and 1.1 drops its end, where the question often is."""
REDACTION_MARGIN = 8192
_COMMAND = re.compile(r"\s*/[A-Za-z][\w:-]*(?:\s|$)")
_ACKNOWLEDGEMENT = re.compile(
    r"(?:(?:ok(?:ay)?|kk?|y(?:es|ep|eah|up)?|no?|nope|sure|thanks|thank you|thx|ty|a lot|very much|please"
    r"|great|good|fine|nice|cool|perfect|right|alright|done|got it|sounds good|looks good|lgtm|go on"
    r"|go ahead|do it|continue|proceed"
    r"|ja|nein|danke|oui|non|merci|s[ií]|gracias|да|нет|спасибо|好的?|谢谢) )*"
)
_ABOUT_MEMORY = re.compile(
    r"\b(?:remember|recall|remind me|memory of|(?:your|from|in) memory"
    r"|last (?:time|chat|session|conversation)"
    r"|(?:previous|earlier) (?:chat|session|conversation)|what do you know about|did (?:i|we) (?:tell|say"
    r"|mention|decide|agree|discuss)|(?:i|we) (?:told you|discussed|decided|agreed))",
    re.IGNORECASE,
)


def is_searchable(text: str) -> bool:
    """The server refuses a query without a word."""
    return bool(re.search(r"[^\W_]", text))


def deserves_recall(message: str) -> bool:
    if not is_searchable(message) or (_COMMAND.match(message) and not asks_about_memory(message)):
        return False
    if len(message) > 80:
        return True
    return not _ACKNOWLEDGEMENT.fullmatch(" ".join([*re.findall(r"\w+", message.casefold()), ""]))


def asks_about_memory(message: str) -> bool:
    return bool(_ABOUT_MEMORY.search(head_and_tail(message, 2000)))


def build_query(message: str, workspace: Workspace) -> str:
    limit = workspace.settings.hindsight_recall_query_max_chars
    # Redact before the last cut, which could leave half of a secret that no pattern knows.
    text = workspace.clean(head_and_tail(without_blocks(message), limit + 2 * REDACTION_MARGIN)).strip()
    while estimate_tokens(query := head_and_tail(text, limit)) > MOST_TOKENS:
        limit = int(len(query) * 0.9)
    return query


def estimate_tokens(text: str) -> float:
    """On the high side for prose, numbers, hashes and scripts other than Latin alike."""
    in_words = sum(map(len, re.findall(r"(?<!\w)(?:[A-Z]?[a-z]{1,14}\b ?)", text)))
    ascii_chars = len(text.encode("ascii", "ignore"))
    return in_words * 0.35 + (ascii_chars - in_words) * 0.8 + (len(text.encode()) - ascii_chars) * 0.75
