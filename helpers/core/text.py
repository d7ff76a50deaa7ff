"""Preparing text for a model."""

import re

ELLIPSIS = " [...] "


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
