"""Preparing text for a model."""

import re

ELLIPSIS = " [...] "


def well_formed(text: str) -> str:
    """Join each surrogate pair into its character, and turn a lone surrogate into U+FFFD.

    The host's JSON parser leaves an escaped emoji as two surrogates, which no UTF-8 encoder accepts.
    """
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def head_and_tail(text: str, limit: int) -> str:
    """At most `limit` characters. People put the question before a long paste or after it, so keep both."""
    if len(text) <= limit:
        return text
    room = limit - len(ELLIPSIS)
    if room < 2:
        return text[:limit]
    return text[: room // 2] + ELLIPSIS + text[-(room - room // 2) :]


def unexpandable(text: str) -> str:
    """The host reads prompt variables as templates, so `{{include ...}}` in one would pull in a file."""
    return re.sub(r"\{(?=\{\s*include\b)", "{ ", text)
