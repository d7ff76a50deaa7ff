"""What a memory's metadata says about the fact, such as whose it is, as opposed to bookkeeping."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

_BOOKKEEPING = re.compile(
    r"(source|run|session)?id|uuid|hash|score|#|row|index|area|memorypin"
    r"|(source)?(timestamp|editedat)|date|(date|last)?(created|updated|modified|imported|added)(at|on|time|date)?"
)
Details = frozenset[tuple[str, str]]


def details(metadata: Mapping[str, Any]) -> Details:
    """In a form that can be compared."""
    return frozenset((key, json.dumps(value, sort_keys=True)) for key, value in _said(metadata).items())


def detail_texts(metadata: Mapping[str, Any]) -> Iterator[str]:
    return strings(_said(metadata))


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner)


def _said(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in metadata.items()
        if value not in (None, "", [], {}) and not _BOOKKEEPING.fullmatch(re.sub(r"[ _-]", "", key).lower())
    }
