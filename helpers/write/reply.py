"""Reads the extractor's reply: a list of facts or solutions, in the shapes that models give it."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

Entry = str | dict[str, str]
"""A fact, or a problem with its solution."""
Parse = Callable[[str], Any]
LONGEST = 200_000
MOST_OPENINGS = 50
TEXT_KEYS = (
    *("fact", "memory", "text", "content", "note", "statement", "information", "info", "preference"),
    *("summary", "description", "solution"),
)
LIST_KEYS = ("memories", "facts", "notes", "fragments", "solutions", "items", "results", "result", "data")
_ASIDE = re.compile(
    r"thought|think|reason|analysis|tags|keywords|skipped|excluded|ignored|categories|topics|entities|sources"
)
# Some servers leave the opening tag out. A reply that opens with its list only mentions the tags.
_THINKING = re.compile(
    r"\A(?!\s*[\[{`~])(?:.*?</(?:think|thinking|reasoning)>|\s*<(?:think|reason).*)", re.DOTALL
)
_COMMENTS = r"\s*(?://.*\n\s*)*"
_OPENING = re.compile(rf"""\[{_COMMENTS}["'{{\]\[]|\{{\s*(?:"[^"\n]*"|'[^'\n]*'|\w+)\s*:""")
_CLOSING = {"[": re.compile(rf"""["'}}\]](?:\s*,)?{_COMMENTS}\]"""), "{": re.compile(r"\}")}
_NOTHING = re.compile(
    r"[*_(]*(?:none|null|n/a|\{\s*\}|(?:there (?:is|are|was|were) |I found )?(?:nothing\b|no (?:\w+,? ){0,4}"
    r"(?:information|facts?|memories|solutions?)\b)[^:\n\[{]*)[*_).]*",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"\W*(?:none|null|n/a|(?:nothing|no \w+ (?:information|facts?)) (?:to|worth) memoriz\w+)?\W*",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"(?:(?:I['’]m |I am )?sorry,? (?:but )?I can(?:not|['’]t)|I can(?:not|['’]t) (?:help|assist) with th)",
    re.IGNORECASE,
)
_MISSING_COMMA = re.compile(r'(?<!\\)"(?=[ \t]*\r?\n\s*")')
_WINDOWS_PATH = re.compile(r'\b[A-Za-z]:(?:\\[^\s"\\]+)+')
_NO_ESCAPE = re.compile(r"""\\\\|\\(?!["'/bfnrt]|u[0-9a-fA-F]{4})""")
_LABEL = re.compile(r"[!-~]+")
_STRICT = json.JSONDecoder(strict=False)


class Unreadable(ValueError):
    pass


def entries_of(reply: str, lenient: Parse) -> list[Entry]:
    """`lenient` is the host's parser. It makes something of any text, so it gets only whole lists."""
    if len(reply) > LONGEST:
        raise Unreadable
    text = _THINKING.sub("", reply).strip()
    if _NOTHING.fullmatch(text.strip('`"\n')):
        return []
    on_own_line: list[list[Entry]] = []
    in_prose: list[tuple[bool, int, list[Entry]]] = []
    for start, end, value in islice(_values(text, lenient), MOST_OPENINGS):
        starts_line = _starts_line(text, start)
        try:
            entries = _entries(value, in_list=False)
        except (Unreadable, RecursionError):
            if starts_line and text[start] == "[":
                raise Unreadable from None
            continue
        if starts_line:
            on_own_line.append(entries)
        else:
            in_prose.append((isinstance(value, list), end - start, entries))
    if not (on_own_line or in_prose):
        raise Unreadable
    chosen = on_own_line or [max(in_prose, key=lambda found: found[:2])[2]]
    return list({repr(entry): entry for entries in chosen for entry in entries}.values())


def _values(text: str, lenient: Parse) -> Iterator[tuple[int, int, Any]]:
    """Each list or object in `text`, with where it starts and ends."""
    end = 0
    while opening := _OPENING.search(text, end):
        start = opening.start()
        try:
            value, end = _STRICT.raw_decode(text, start)
        except (ValueError, RecursionError):
            end = _end_of(text, start)
            if end < 0 and text[start] == "{" and not _starts_line(text, start):
                end = opening.end()  # A brace in prose.
                continue
            if end < 0:
                raise Unreadable from None  # It was cut off, and its last fact with it.
            try:
                value = lenient(_mended(text[start:end]))
            except (ValueError, RecursionError):
                value = None
        yield start, end, value if isinstance(value, list | dict) else None


def _mended(text: str) -> str:
    """The host's parser would join two lines that lack a comma, and eat the backslashes of `C:\\data`."""
    text = _WINDOWS_PATH.sub(
        lambda at: at[0].replace("\\", "\\\\") if _NO_ESCAPE.search(at[0]) else at[0], text
    )
    return _MISSING_COMMA.sub('",', _NO_ESCAPE.sub(r"\\\\", text))


def _starts_line(text: str, start: int) -> bool:
    before = text[max(0, start - 80) : start].rpartition("\n")[2]
    return before.strip().lower() in ("", "```", "```json")


def _end_of(text: str, start: int) -> int:
    """Past the first closing bracket that leaves none open."""
    opener, closer = ("[", "]") if text[start] == "[" else ("{", "}")
    ends = (found.end() for found in islice(_CLOSING[opener].finditer(text, start), 1000))
    return next((end for end in ends if text.count(opener, start, end) <= text.count(closer, start, end)), -1)


def _entries(value: Any, *, in_list: bool) -> list[Entry]:
    if isinstance(value, str) and value.startswith(('{"', '["')):  # It may have been encoded twice.
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, str):
        if _REFUSAL.match(value):
            raise Unreadable
        return [] if _PLACEHOLDER.fullmatch(value) else [value.strip()]
    if isinstance(value, list):
        return [entry for item in value if item for entry in _entries(item, in_list=True)]
    if not isinstance(value, dict):
        raise Unreadable
    fields = {str(key).strip().lower(): item for key, item in value.items()}
    if "problem" in fields:
        problem, solution = _lines(fields["problem"]), _lines(fields.get("solution", fields.get("steps")))
        return [{"problem": problem, "solution": solution}] if solution else []
    subject = str(fields.get("subject") or "")
    for key in (*LIST_KEYS, *TEXT_KEYS):
        if isinstance(text := fields.get(key), str) and subject.lower() not in text.lower():
            return [f"{subject}: {text.strip()}"]
        if isinstance(fields.get(key), str | list | dict):
            found = _entries(fields[key], in_list=key in LIST_KEYS and isinstance(fields[key], list))
            is_record = in_list and key in TEXT_KEYS
            return found if is_record else [*found, *_beside(key, fields)]
    fields = {key: item for key, item in fields.items() if not _ASIDE.match(key)}
    if not any("error" in key for key in fields):
        if (fields or not value) and all(isinstance(item, list | None) for item in fields.values()):
            return _entries([*fields.values()], in_list=True)
        said = [item for item in fields.values() if isinstance(item, str) and len(item.split()) > 2]
        if in_list and len(said) == 1:
            return [said[0].strip()]
    raise Unreadable


def _beside(taken: str, fields: dict[str, Any]) -> Iterator[Entry]:
    """A model may sort its facts into several lists. Under a key that we do not know, a word is a label."""
    for key, item in fields.items():
        if key == taken or _ASIDE.match(key) or "error" in key:
            continue
        if key in LIST_KEYS and isinstance(item, list):
            yield from _entries(item, in_list=True)
        elif isinstance(item, list):
            with suppress(Unreadable):
                found = _entries(item, in_list=True)
                yield from (one for one in found if not (isinstance(one, str) and _LABEL.fullmatch(one)))


def _lines(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(_lines, value))
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_lines(item)}" for key, item in value.items())
    return "" if value is None else str(value).strip()
