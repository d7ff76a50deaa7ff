"""Shortening text."""

ELLIPSIS = " [...] "


def head_and_tail(text: str, limit: int) -> str:
    """At most `limit` characters. People put the question before a long paste or after it, so keep both."""
    if len(text) <= limit:
        return text
    room = limit - len(ELLIPSIS)
    if room < 2:
        return text[:limit]
    return text[: room // 2] + ELLIPSIS + text[-(room - room // 2) :]
