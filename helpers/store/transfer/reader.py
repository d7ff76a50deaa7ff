"""Reading an import file: our JSON Lines, or the JSON document that Agent Zero's memory dashboard saves."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import IO, Any

from ..errors import InvalidMemory
from ..records import Record, recalled_area, to_bytes

# Room for the longest memory with every character escaped.
MAX_LINE_BYTES = 16 << 20
MAX_DOCUMENT_BYTES = 64 << 20
# The dashboard repeats these beside the metadata, filled in and in the browser's time zone.
_SHOWN_BY_DASHBOARD = ("area", "timestamp", "tags", "knowledge_source", "source_file")
_DECODER = json.JSONDecoder()
_GAP = re.compile(r"\s*")
_SEPARATOR = re.compile(r"\s*[,:]?\s*")


class BadRecord(InvalidMemory):
    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"Line {line}: {reason.rstrip('.')}. Nothing was imported.")
        self.line = line


def read_records(file: IO[bytes]) -> Iterator[tuple[int, Record]]:
    """Each memory with the line on which it starts. JSON Lines are read one at a time."""
    number, started = 0, False
    while data := file.readline(MAX_LINE_BYTES + 1):
        number += 1
        if len(data) > MAX_LINE_BYTES:
            raise BadRecord(number, f"it is longer than {MAX_LINE_BYTES >> 20} MB. Put one memory on a line")
        if not started and data.rstrip().endswith((b"{", b"[")):
            data += file.read(MAX_DOCUMENT_BYTES)
            if len(data) > MAX_DOCUMENT_BYTES:
                reason = f"a JSON document may take {MAX_DOCUMENT_BYTES >> 20} MB. JSON Lines have no limit"
                raise BadRecord(number, reason)
        for line, value in _values(_decoded(data, number), number):
            started = True
            yield line, _record(value, line)


def _decoded(data: bytes, line: int) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line += data.count(b"\n", 0, error.start)
        raise BadRecord(line, "this is not UTF-8 text. Save the file as UTF-8, uncompressed") from None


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
    elif isinstance(value, dict) and isinstance(value.get("memories"), list) and "text" not in value:
        members = _members(text, at)
        for (_, key), (start, inner) in zip(members, members, strict=True):
            if key == "memories":
                yield from _memories(text, start, inner)
    else:
        yield at, value


def _members(text: str, at: int) -> Iterator[tuple[int, Any]]:
    """Where each item of a valid array starts, or each key and value of an object. `json` does not tell."""
    at += 1
    while text[at := _after(_SEPARATOR, text, at)] not in "]}":
        value, end = _DECODER.raw_decode(text, at)
        yield at, value
        at = end


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    return match.end() if (match := pattern.match(text, at)) else at


def _record(value: Any, line: int) -> Record:
    if not isinstance(value, dict):
        raise BadRecord(line, 'a memory must be an object, such as {"text": "..."}')
    text_key = "text" if "text" in value else "content"
    key, text, metadata = value.pop("id", None), value.pop(text_key, None), value.pop("metadata", None)
    if not isinstance(text, str):
        raise BadRecord(line, 'a memory needs "text" (or "content") as a string')
    if not isinstance(metadata, dict | None):
        raise BadRecord(line, '"metadata" must be an object')
    repeated = _SHOWN_BY_DASHBOARD if metadata and text_key == "content" else ()
    metadata = metadata or {}
    metadata |= {name: item for name, item in value.items() if name not in metadata and name not in repeated}
    if not metadata.get("id"):  # An exported memory comes back as it was.
        _fill_in_area(text, metadata, line)
    if key in (None, ""):
        # Derived from the content, so that importing the file again adds nothing.
        key = metadata.get("id") or hashlib.sha256(to_bytes(f"{metadata['area']}\0{text}")).hexdigest()[:16]
    return Record(str(key) if type(key) is int else key, text, metadata)


def _fill_in_area(text: str, metadata: dict[str, Any], line: int) -> None:
    area = metadata.get("area") or "main"
    if not isinstance(area, str):
        raise BadRecord(line, '"area" must be a string, such as "main"')
    if not text.strip():
        raise BadRecord(line, "its text is empty")
    metadata["area"] = recalled_area(area.strip() or "main") or area
