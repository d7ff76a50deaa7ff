"""An import file as numbered lines of text, and what its reader has to say about it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import TextIOWrapper
from typing import IO

from ..errors import InvalidMemory

# Room for the longest memory with every character escaped.
MAX_LINE_CHARS = 16 << 20
DATE_ORDERS = {"day-first": True, "month-first": False}
Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True, slots=True)
class Reading:
    """What the user says about a file."""

    name: str = ""
    format: str | None = None
    encoding: str = "UTF-8"
    day_first: bool | None = None


class BadRecord(InvalidMemory):
    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"Line {line}: {reason.rstrip('.')}. Nothing was imported.")
        self.line = line


def lines_of(file: IO[bytes], encoding: str) -> Lines:
    """Every line ends in a line feed alone, and none starts with a byte order mark."""
    text, number = TextIOWrapper(file, encoding), 1
    not_text = (
        f'this is not {encoding} text. Save the file as UTF-8 (in a spreadsheet, "CSV UTF-8"), uncompressed, '
        "or give the command line its --encoding, such as cp1252 or utf-16"
    )
    try:
        while line := text.readline(MAX_LINE_CHARS + 1):
            if len(line) > MAX_LINE_CHARS:
                raise BadRecord(
                    number, f"it is longer than {MAX_LINE_CHARS >> 20} MB. Put one memory on a line"
                )
            if "\0" in line:
                raise BadRecord(number, f"it holds a NUL, so {not_text}")
            yield number, line.lstrip("\ufeff")
            number += 1
    except UnicodeDecodeError as error:
        raise BadRecord(number + error.object.count(b"\n", 0, error.start), not_text) from None
    except UnicodeError:
        raise BadRecord(number, not_text) from None
    finally:
        if not file.closed:
            text.detach()  # The file is the caller's to close.


def whole(lines: Iterable[tuple[int, str]], megabytes: int, kind: str) -> list[str]:
    """For a format that cannot be read one line at a time."""
    found, size = [], 0
    for number, line in lines:
        found.append(line)
        if (size := size + len(line)) > megabytes << 20:
            raise BadRecord(number, f"{kind} may take {megabytes} MB. Split it, or use JSON Lines")
    return found
