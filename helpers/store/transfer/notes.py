"""A MEMORY.md: a memory for each bullet, paragraph or row of a table, with the headings above it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import dedent
from typing import Any

from ..records import Record
from .dates import dates_in, is_day_first, is_to_come, timestamp
from .fields import record_of
from .source import Lines, whole

MAX_MEGABYTES = 1
MAX_HEADING_CHARS = 200
_FRONT_MATTER = re.compile(r"\A\s*---\n[\w-]+:.*\n(?:(?:[\w-]+:|[ \t-]).*\n)*?---\n")
_COMMENT = re.compile(r"^ *<!--(?:(?!<!--).)*?-->", re.DOTALL | re.MULTILINE)
_SECTION_SIGN = re.compile(r"^§$", re.MULTILINE)
_ONE_FENCE = re.compile(r"\A\s*```(?:markdown|md|text)?(\n(?:(?!```).*\n)*)```\s*\Z")
# What people mean as a bullet and Markdown does not: another sign, no space, or the dated line of a log.
_TYPED_BULLET = re.compile(
    r"^([ \t]*)(?:[•◦▪‣·]|[\u2013\u2014](?=[ \t])|-(?=[^\W\d])|(?=\[?\d{4}-\d\d-\d\d(?:[]:]| -)))",
    re.MULTILINE,
)
_BULLET = r"(?:[-*+]|\d+[.)])[ \t]"
# Markdown makes one item of a list that is indented as a whole.
_INDENTED_LIST = re.compile(
    rf"^((?!{_BULLET})\S.*\n+)(?=( {{4,}}+|[ \t]*\t *+){_BULLET})((?:\2.*\n|\n)+)", re.MULTILINE
)
_MARKER = re.compile(r"\A\s*(?:[-*+•◦▪‣·\u2013\u2014]|\d+[.)])")
_LABEL = re.compile(r".{1,100}[:\uff1a][*_]*|\*\*[^*]{1,100}(?<![.!])\*\*")
_TITLE = re.compile(
    r"(?:\W*+(?:memory|memories|md|long|term|my|your|the|agent|assistant|claude|user|project|s|auto|persistent"
    r"|notes|index|file|log|bank)\b)+\W*",
    re.IGNORECASE,
)
# A full stop, a value after a label, a verb that facts have, or four words that are not in title case.
_STATEMENT = re.compile(
    r"[.!\u3002]$|: \S|^(?=.*\b[a-z]{4})(?:\S+ ){3}\S"
    r"|(?i:\b(?:is|am|are|was|has|(?:live|work)s (?:in|at|as)|(?:like|love|hate|prefer)s(?! (?:and|&|/))) \S)"
)


@dataclass
class _Note:
    line: int
    headings: list[str]
    text: str

    def dates(self) -> list[str]:
        """Those that may say when it was noted, nearest first. One in mid-sentence is part of the fact."""
        opening = self.text.partition("\n")[0]
        start, end = len(opening) - len(opening.lstrip("[(*_` ")), len(opening.rstrip("*_. ")) - 1
        own = [
            found
            for found in dates_in(opening)
            if found.start() == start or (found.end() == end and opening[end] in ")]")
        ]
        return [
            found[0] for found in (*own, *(one for each in self.headings[::-1] for one in dates_in(each)))
        ]


def read(lines: Lines, day_first: bool | None) -> Iterator[tuple[int, Record]]:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    saved = whole(lines, MAX_MEGABYTES, "a Markdown file")
    text = dedent("".join(f"{line.rstrip()}\n" for line in saved).replace("\xa0", " "))
    text = _ONE_FENCE.sub(r"\1", text)  # As it is copied from a chat.
    for unseen in (_FRONT_MATTER, _COMMENT, _SECTION_SIGN):
        text = unseen.sub(lambda found: "\n" * found[0].count("\n"), text)
    parser = MarkdownIt().enable("table").disable(["inline", "reference", "html_block", "code"])
    proper = _INDENTED_LIST.sub(lambda found: found[1] + dedent(found[3]), _TYPED_BULLET.sub(r"\1- ", text))
    blocks = SyntaxTreeNode(parser.parse(proper)).children
    notes = [*_notes(blocks, text.split("\n"))]
    if day_first is None:
        day_first = is_day_first(written for note in notes for written in note.dates())
    for note in notes:
        moments = (timestamp(written, day_first, note.line) for written in note.dates())
        moment = next((each for each in moments if each and not is_to_come(each)), None)
        memory = {"text": f"{' / '.join(note.headings)}: {note.text}" if note.headings else note.text}
        yield note.line, record_of(memory | ({"timestamp": moment} if moment else {}), note.line, day_first)


def _notes(blocks: list[Any], source: list[str]) -> Iterator[_Note]:
    levels: dict[int, str] = {}
    empty: dict[int, _Note] = {}
    """The headings with nothing under them so far."""
    last: _Note | None = None
    """The paragraph or bullet before, which a list or a block of code may go on from."""
    for block in blocks:
        if block.type == "fence" and last:
            last.text += f"\n{_written(block, source)}"
            continue
        above = [*filter(None, levels.values())]
        is_list = block.type in ("bullet_list", "ordered_list", "table")
        if last and is_list and _LABEL.fullmatch(last.text):
            above.append(last.text.strip("*_:\uff1a "))
        elif last:
            yield last
        last = None
        if block.type == "heading" and not _is_prose(block):
            level, title = int(block.tag[1]), block.children[0].content.strip("*_: ")
            yield from _statement(empty, level)
            levels = {each: name for each, name in levels.items() if each < level}
            if not (level == 1 and "memor" in title.lower() and _TITLE.fullmatch(title)):
                empty[level] = _Note(block.map[0] + 1, [*filter(None, levels.values())], title)
                levels[level] = title
        elif block.type != "hr":
            found = [_Note(line + 1, above, text) for line, text in _parts(block, source) if text]
            if last := found.pop() if found else None:
                empty.clear()
            yield from found
    if last:
        yield last
    yield from _statement(empty, 0)


def _statement(empty: dict[int, _Note], level: int) -> Iterator[_Note]:
    """Ends the sections from `level` down. The innermost heading that states a fact is a memory."""
    ended = [empty.pop(each) for each in sorted(empty, reverse=True) if each >= level]
    if note := next((each for each in ended if _STATEMENT.search(each.text)), None):
        empty.clear()
        yield note


def _is_prose(heading: Any) -> bool:
    """Markdown makes a heading of any paragraph right above a rule."""
    title = heading.children[0].content
    return len(title) > MAX_HEADING_CHARS or (heading.markup == "-" and title.endswith("."))


def _parts(block: Any, source: list[str]) -> Iterator[tuple[int, str]]:
    if block.type == "table":
        rows = [row for part in block.children for row in part.children]
        names, *cells = ([cell.children[0].content for cell in row.children] for row in rows)
        for row, values in zip(rows[1:], cells, strict=True):
            pairs = zip(names, values, strict=True)
            yield (
                row.map[0],
                "; ".join(f"{name}: {value}" if name else value for name, value in pairs if value),
            )
    elif block.type in ("bullet_list", "ordered_list"):
        for item in block.children:  # What is indented under a bullet makes no sense without it.
            opening, _, rest = _written(item, source).partition("\n")
            yield item.map[0], f"{_MARKER.sub('', opening, count=1)}\n{dedent(rest)}".strip()
    elif block.type == "heading":
        yield block.map[0], block.children[0].content
    elif block.type == "blockquote":
        yield block.map[0], re.sub(r"(?m)^ *> ?", "", _written(block, source)).strip()
    else:
        yield block.map[0], _written(block, source).strip()


def _written(block: Any, source: list[str]) -> str:
    return "\n".join(source[slice(*block.map)]).rstrip()
