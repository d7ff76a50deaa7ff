"""Models send numbers and lists as strings."""

import json
import re
from contextlib import suppress
from typing import Any

from ..core.outcomes import PlainError


def normalised(action: str, given: dict[str, Any]) -> dict[str, Any]:
    """The arguments as the host's tools expect them. Raises PlainError for those that make no sense."""
    arguments = {name: value for name, value in given.items() if value not in (None, "")}
    if action in ("load", "forget"):
        if "threshold" in arguments:
            arguments["threshold"] = _number("threshold", arguments["threshold"], 0, 1)
        if "limit" in arguments:
            arguments["limit"] = int(_number("limit", arguments["limit"], 1, 10_000))
        if str(arguments.get("filter")).strip().lower() in ("none", "null", "{}"):
            arguments.pop("filter", None)
    if action == "delete":
        arguments["ids"] = ",".join(_ids(arguments.get("ids") or arguments.get("id", "")))
    for name in {"text", "query"} & arguments.keys():
        if not isinstance(arguments[name], str):
            arguments[name] = json.dumps(arguments[name], ensure_ascii=False)
    needed = {"save": "text", "load": "query", "forget": "query", "delete": "ids"}.get(action)
    if needed and not arguments.get(needed, "").strip():
        raise PlainError(f"the argument `{needed}` is missing or empty")
    return arguments


def _number(name: str, value: Any, low: float, high: float) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and low <= (number := float(value)) <= high:
            return number
    raise PlainError(f"`{name}` is {value!r:.40} but must be a number from {low:,} to {high:,}")


def _ids(value: Any) -> list[str]:
    """From a list, a list written as text, or ids with commas or spaces between them."""
    return re.findall(r"""[^\s,\[\]"']+""", str(value))
