"""Metadata filters. The host's evaluator and its safety check decide; we only choose what it is asked."""

import ast
import operator
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any

from ..core.outcomes import PlainError
from .index import Predicate
from .records import EDITED_AT, IMPORTED_AT

Compile = Callable[..., Predicate]
"""The host's: given a filter, its test of a memory's metadata."""
VALUES = {"main", "fragments", "solutions", "true", "false", "null"}
"""As a bare name, each of these is a value that lost its quotes or capital, not a key."""
DATES = {"timestamp", EDITED_AT, IMPORTED_AT}
ADVICE = (
    "A filter compares metadata keys, such as area == 'main' or area == 'fragments'. Text needs quotes. "
    "It takes no lists, functions, `/`, `@` or non-ASCII text, and about 500 characters at most"
)


class _Absent(str):
    """The value of a key that a memory lacks: false, and neither equal to, above nor below anything."""

    def _no(self, other: object = None) -> bool:
        return False

    def _itself(self, other: object = None) -> "_Absent":
        return self

    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = __contains__ = __bool__ = _no
    __add__ = __radd__ = __sub__ = __rsub__ = __neg__ = __getitem__ = _itself
    __hash__ = str.__hash__


def _instant(text: str) -> float | None:
    """A time without an offset is local, as the host reads it, and a day means its first moment."""
    try:
        return datetime.fromisoformat(text.strip()).timestamp()
    except (ValueError, OverflowError, OSError):
        return None


def _by_instant(compare: Callable[[Any, Any], bool]) -> Callable[[str, object], bool]:
    def method(date: str, other: object) -> bool:
        if type(other) not in (str, _Date):
            return compare(str(date), other)
        texts = str(date), str(other)
        instants = [*map(_instant, texts)]
        return compare(*(texts if None in instants else instants))

    return method


class _Date(str):
    """Compares as an instant with any other date, and as text with the rest, such as `'2026-03'`."""

    __eq__, __ne__ = _by_instant(operator.eq), _by_instant(operator.ne)
    __lt__, __le__ = _by_instant(operator.lt), _by_instant(operator.le)
    __gt__, __ge__ = _by_instant(operator.gt), _by_instant(operator.ge)
    __hash__ = str.__hash__


class _Metadata(dict[str, Any]):
    def __getitem__(self, key: str) -> Any:
        value = super().__getitem__(key)
        return _Date(value) if key in DATES and type(value) is str else value

    def __missing__(self, key: str) -> _Absent:
        return _Absent("\0")


def compile_checked(condition: object, compile_filter: Compile, *args: Any, **kwargs: Any) -> Predicate:
    """Raises PlainError for a filter that the host would quietly answer False to."""
    if not isinstance(condition, str) or not _is_accepted(condition.strip(), compile_filter):
        raise PlainError(f"the filter {condition!r:.200} was rejected. {ADVICE}")
    matches = compile_filter(condition.strip(), *args, **kwargs)
    return lambda metadata: matches(_Metadata(metadata))


@lru_cache(maxsize=64)
def _is_accepted(condition: str, compile_filter: Compile) -> bool:
    # The host answers False both to "no match" and to "cannot evaluate", so ask what must be true.
    try:
        probes = [f"1 or {condition}", *(f"({test}) or 1" for test in _tests(condition))]
    except (SyntaxError, ValueError, RecursionError):
        return False
    unquoted = {name.lower() for name in keys_in(condition)} & VALUES
    return not unquoted and all(compile_filter(probe)(_Metadata(_="")) for probe in probes)


def keys_in(condition: str) -> set[str]:
    """The metadata keys that a filter reads, or none if it does not parse."""
    try:
        return {node.id for node in ast.walk(_parsed(condition)) if isinstance(node, ast.Name)}
    except (SyntaxError, ValueError, RecursionError):
        return set()


def search_options(condition: str, compile_filter: Compile) -> dict[str, Any]:
    """A filter as arguments of the ledger's searches. The evaluator is slow, so it sees each value once."""
    if not condition:
        return {}
    matches, keys = compile_filter(condition), sorted(keys_in(condition))
    verdicts: dict[str, object] = {}

    def where(metadata: dict[str, Any]) -> object:
        values = repr([(key, metadata[key]) for key in keys if key in metadata])
        if values not in verdicts:
            verdicts[values] = matches(metadata)
        return verdicts[values]

    return {"areas": lambda area: bool(where({"area": area}))} if keys == ["area"] else {"where": where}


def _parsed(condition: str) -> ast.expr:
    if len(condition) > 4096:
        raise ValueError("far beyond what the host takes")
    return ast.parse(condition.strip(), mode="eval").body


def _tests(condition: str) -> Iterator[str]:
    """The operands of `and`, `or` and `not`, since short-circuiting would hide a bad one."""
    nodes = [_parsed(condition)]
    while nodes:
        match node := nodes.pop():
            case ast.BoolOp(values=operands):
                nodes += operands
            case ast.UnaryOp(ast.Not(), operand):
                nodes.append(operand)
            case _:
                yield ast.get_source_segment(condition, node) or ""
