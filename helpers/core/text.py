"""Preparing text for a model."""

import re
from typing import Any

ELLIPSIS = " [...] "


def well_formed(text: str) -> str:
    """Join each surrogate pair into its character, and turn a lone surrogate into U+FFFD.

    The host's JSON parser leaves an escaped emoji as two surrogates, which no UTF-8 encoder accepts.
    """
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def well_formed_data(value: Any) -> Any:
    """`well_formed` on every text inside. What needs no repair is returned itself."""
    if isinstance(value, dict):
        repaired: Any = {well_formed_data(key): well_formed_data(item) for key, item in value.items()}
    elif isinstance(value, list):
        repaired = [*map(well_formed_data, value)]
    else:
        return well_formed(value) if type(value) is str else value
    return value if repaired == value else repaired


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
