"""JSON Lines, a JSON array, or the document that Agent Zero's memory dashboard or mem0 saves."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from ..records import Record
from .fields import record_of
from .source import BadRecord, Lines, whole

MAX_DOCUMENT_MEGABYTES = 64
MORE_FOLLOWS = "   "
"""Ends every line of an export but the last. It means nothing in JSON, so no other reader minds it."""
_LISTS = ("memories", "results")
_DECODER = json.JSONDecoder()
_GAP = re.compile(r"\s*")
_SEPARATOR = re.compile(r"\s*[,:]?\s*")


def read(lines: Lines, day_first: bool | None) -> Iterator[tuple[int, Record]]:
    """JSON Lines are read one at a time."""
    for index, (number, text) in enumerate(lines):
        is_document = index == 0 and _goes_on(text)
        rest = chain([(number, text)], lines)
        part = "".join(whole(rest, MAX_DOCUMENT_MEGABYTES, "a JSON document")) if is_document else text
        for line, value in _values(part, number):
            yield line, record_of(value, line, day_first)


def _goes_on(line: str) -> bool:
    try:
        _DECODER.raw_decode(line.strip())
    except (RecursionError, ValueError) as error:
        return isinstance(error, json.JSONDecodeError) and error.pos == len(error.doc)
    return False


def _values(text: str, line: int) -> Iterator[tuple[int, Any]]:
    """The would-be memories in `text`, which starts on `line`."""
    text, first_line, counted = text.rstrip(), line, 0
    at = _after(_GAP, text, 0)
    try:
        while at < len(text):
            value, end = _DECODER.raw_decode(text, at)
            for start, item in _memories(text, at, value):
                line, counted = line + text.count("\n", counted, start), start
                yield line, item
            at = _after(_GAP, text, end)
    except json.JSONDecodeError as error:
        reason = f"this is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
        raise BadRecord(first_line + error.lineno - 1, reason) from None
    except (RecursionError, ValueError):
        raise BadRecord(line, "it is nested too deeply, or holds a number that is too long") from None


def _memories(text: str, at: int, value: Any) -> Iterator[tuple[int, Any]]:
    if isinstance(value, list):
        yield from _members(text, at)
    elif isinstance(value, dict) and "text" not in value and (lists := _lists_in(value)):
        members = _members(text, at)
        for (_, key), (start, inner) in zip(members, members, strict=True):
            if key == lists[0] and isinstance(inner, list):
                yield from _memories(text, start, inner)
    else:
        yield at, value


def _lists_in(document: dict[str, Any]) -> list[str]:
    return [key for key, inner in document.items() if isinstance(inner, list) and key.lower() in _LISTS]


def _members(text: str, at: int) -> Iterator[tuple[int, Any]]:
    """Where each item of a valid array starts, or each key and value of an object. `json` does not tell."""
    at += 1
    while text[at := _after(_SEPARATOR, text, at)] not in "]}":
        value, end = _DECODER.raw_decode(text, at)
        yield at, value
        at = end


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    return match.end() if (match := pattern.match(text, at)) else at
