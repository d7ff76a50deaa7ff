"""Models send numbers and lists as strings, and invent areas."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ...core.outcomes import PlainError
from ...store.records import recalled_area
from ..registry import Function, Patch
from .mend import Mend, memory_class
from .tool_call import ToolCall, tool_running


class ToolArguments(Mend):
    name = "tool_arguments"

    def patches(self) -> Sequence[Patch]:
        return (self.patch(memory_class, insert_documents=self._in_known_area),)

    def normalise(self, call: ToolCall) -> dict[str, Any]:
        """The arguments as the host's tools expect them. Raises PlainError for those that make no sense."""
        arguments = {name: value for name, value in call.arguments.items() if value not in (None, "")}
        if call.action in ("load", "forget"):
            if "threshold" in arguments:
                arguments["threshold"] = _number("threshold", arguments["threshold"], 0, 1)
            if "limit" in arguments:
                arguments["limit"] = int(_number("limit", arguments["limit"], 1, 10_000))
            if str(arguments.get("filter")).strip().lower() in ("none", "null", "{}"):
                arguments.pop("filter", None)
        if call.action == "delete":
            arguments["ids"] = ",".join(_ids(arguments.get("ids") or arguments.get("id", "")))
        for name in {"text", "query"} & arguments.keys():
            if not isinstance(arguments[name], str):
                arguments[name] = json.dumps(arguments[name], ensure_ascii=False)
        needed = {"save": "text", "load": "query", "forget": "query", "delete": "ids"}.get(call.action)
        if needed and not arguments.get(needed, "").strip():
            raise PlainError(f"the argument `{needed}` is missing or empty")
        self.count(amount=int(arguments != call.arguments))
        return arguments

    def _in_known_area(self, original: Function) -> Function:
        """Automatic recall searches the three built-in areas and no other."""

        async def insert_documents(memory: Any, docs: list[Any], *args: Any, **kwargs: Any) -> Any:
            for doc in docs if (tool := tool_running("save")) else ():
                asked = str(doc.metadata.get("area") or "main")
                doc.metadata["area"] = recalled_area(asked) or "main"
                self.count(amount=int(doc.metadata["area"] != asked))
                if tool and not recalled_area(asked):
                    doc.metadata["category"] = doc.metadata.get("category", asked)
                    tool.notes.append(
                        f"Saved in area 'main' with the category {doc.metadata['category']!r}, "
                        "because recall searches only the areas main, fragments and solutions."
                    )
            return await original(memory, docs, *args, **kwargs)

        return insert_documents


def _number(name: str, value: Any, low: float, high: float) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and low <= (number := float(value)) <= high:
            return number
    raise PlainError(f"`{name}` is {value!r:.40} but must be a number from {low:,} to {high:,}")


def _ids(value: Any) -> list[str]:
    """From a list, a list written as text, or ids with commas or spaces between them."""
    return re.findall(r"""[^\s,\[\]"']+""", str(value))
