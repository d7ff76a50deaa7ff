"""The memory tool that is running, so that a patch deep below it can add a line to its result."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

ACTIONS = ("load", "save", "delete", "forget")


@dataclass
class ToolCall:
    action: str
    arguments: dict[str, Any]
    notes: list[str] = field(default_factory=list)


current_tool: ContextVar[ToolCall | None] = ContextVar("memory_hardening.tool", default=None)


def tool_running(action: str) -> ToolCall | None:
    call = current_tool.get()
    return call if call and call.action == action else None


def action_of(tool_name: str, arguments: dict[str, Any]) -> str | None:
    """Newer hosts have one `memory` tool with an `action`, and keep the four names as aliases."""
    action = str(arguments.get("action")) if tool_name == "memory" else tool_name.removeprefix("memory_")
    return action if action in ACTIONS else None
