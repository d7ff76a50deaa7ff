"""A spreadsheet's CSV: a memory for each row."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ..records import Record
from .dates import is_day_first, timestamp
from .fields import CREATED, TEXT, UPDATED, first_of, known_name, record_of
from .source import BadRecord, Lines, whole

MAX_MEGABYTES = 64
HEADER_WITHIN = 20
"""Rows. A title and notes may stand above the header."""
# The first is in no file. It leaves the commas of a single column to its texts.
_DELIMITERS = "\0,;\t|"
_DECLARED = re.compile(r'"?sep=(.)', re.IGNORECASE)
_FENCE = "```"  # Ends a table that was copied from a chat.
Row = tuple[int, list[str]]


def read(lines: Lines, day_first: bool | None) -> Iterator[tuple[int, Record]]:
    text = whole(lines, MAX_MEGABYTES, "a CSV file")
    delimiter, start, header = _header(text)
    names = _names(header)
    rows = [row for row in _rows(text, delimiter) if row[0] > start and row[1] != header]
    dated = [name for name in (first_of(CREATED, names), first_of(UPDATED, names)) if name]
    if day_first is None:
        columns = [*map(names.index, dated)]
        day_first = is_day_first(cells[at] for _, cells in rows for at in columns if at < len(cells))
    for line, cells in rows:
        if any(cells[len(names) :]):
            reason = f'it has more cells than the header. Put a text that holds "{delimiter}" in quotes'
            raise BadRecord(line, reason)
        row = {name: cell for name, cell in zip(names, cells, strict=False) if cell}
        for name in filter(row.__contains__, dated):
            if not (moment := timestamp(row[name], day_first, line)):
                raise BadRecord(
                    line, f'"{row[name][:40]}" under {name} is no date. Write it as year-month-day'
                )
            row[name] = moment
        memory = {"text": row.pop(first_of(TEXT, names) or "", ""), "metadata": row}
        yield line, record_of(memory, line, day_first)


def _header(text: list[str]) -> tuple[str, int, list[str]]:
    """The delimiter, line and cells of the row that names a column of texts, and the most others."""
    declared = _DECLARED.match(text[0])
    found = []
    for delimiter in declared[1] if declared else _DELIMITERS:
        with suppress(BadRecord):  # Quotes make no sense under the wrong delimiter.
            for line, cells in islice(_rows(text, delimiter), HEADER_WITHIN):
                if first_of(TEXT, known := {*filter(None, map(known_name, cells))}):
                    found.append(((len(known), -line, len(cells)), (delimiter, line, cells)))
                    if any(cells[1:]):  # No title, so the rest is data, whatever words it holds.
                        break
    if not found:
        reason = (
            f"no column is called {', '.join(TEXT[:4])} or {TEXT[4]}. Name the memories' column in a header"
        )
        raise BadRecord(1, reason)
    return max(found, key=lambda each: each[0])[1]


def _names(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = known_name(cell) or "_".join(cell.lower().split()) or "column"
        name = "source_id" if name == "id" else name  # Every sheet numbers its rows from 1.
        names[f"{name}_{number}" if name in names else name] = None
    return [*names]


def _rows(text: list[str], delimiter: str) -> Iterator[Row]:
    """Those that are not empty, each with the line on which it starts."""
    reader, line = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]) and cells != [_FENCE]:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        reason = f'this is not valid CSV ({error}). Close each quote, and write one inside a text as ""'
        raise BadRecord(line, reason) from None
