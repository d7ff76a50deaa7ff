"""Reading an import file, whichever of the formats it is in."""

import re
from collections.abc import Iterator
from itertools import chain, dropwhile
from typing import IO

from ..errors import InvalidMemory
from ..records import Record
from . import json_files, notes, tables
from .source import Reading, lines_of

FORMATS = {"json": json_files.read, "csv": tables.read, "markdown": notes.read}
_SUFFIXES = {"csv": "csv", "tsv": "csv", "md": "markdown", "markdown": "markdown"}
_SUFFIXES |= dict.fromkeys(("json", "jsonl", "ndjson"), "json")
_JSON = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*(\{|\]\s*$|$))')


class Records:
    """Each memory with the line on which it starts."""

    def __init__(self, file: IO[bytes], reading: Reading) -> None:
        self._file, self._reading, self._last_line = file, reading, ""

    def __iter__(self) -> Iterator[tuple[int, Record]]:
        lines = dropwhile(lambda each: not each[1].strip(), self._lines())
        if first := next(lines, None):
            read = FORMATS[self._reading.format or _format_of(self._reading.name, first[1])]
            yield from read(chain([first], lines), self._reading.day_first)

    @property
    def promises_more(self) -> bool:
        """Once all are read: whether the last line is one that an export had written others after."""
        return self._last_line.rstrip("\n").endswith(f"}}}}{json_files.MORE_FOLLOWS}")

    def _lines(self) -> Iterator[tuple[int, str]]:
        for number, line in lines_of(self._file, self._reading.encoding):
            self._last_line = self._last_line if line.isspace() else line
            yield number, line


def _format_of(name: str, first_line: str) -> str:
    if _JSON.match(first_line):  # An export may have been given any name.
        return "json"
    for suffix in name.lower().split(".")[:0:-1]:  # Notepad saves MEMORY.md as MEMORY.md.txt.
        if suffix in _SUFFIXES:
            return _SUFFIXES[suffix]
    raise InvalidMemory(
        "This is not JSON, and its name does not say what else. End the name in .md for notes or in .csv for "
        "a table, or give the command line its --format. Nothing was imported."
    )
