"""The one wrapper around a running tool: it reads a memory tool's arguments, and adds to its result."""

from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ..core.events import Counted, EventStream
from ..core.outcomes import PlainError
from ..core.text import well_formed
from . import a0, tool_arguments
from .hot_patches import HotPatches

ACTIONS = ("load", "save", "delete", "forget")


@dataclass
class ToolCall:
    action: str
    arguments: dict[str, Any]
    notes: list[str] = field(default_factory=list)


_running: ContextVar[ToolCall | None] = ContextVar("memory_hardening.tool", default=None)


def running(action: str) -> ToolCall | None:
    call = _running.get()
    return call if call and call.action == action else None


def add_notes(action: str, notes: Iterable[str]) -> None:
    if call := running(action):
        call.notes += notes


def failure_message(error: PlainError) -> str:
    return well_formed(f"The memory tool did not complete: {str(error).rstrip('.')}.")


def guard(tool: Any, patches: HotPatches, events: EventStream) -> None:
    """A tool that memory fails gives the agent the reason as its result, and the turn goes on."""
    execute = tool.execute

    async def memory_tool(call: ToolCall) -> Any:
        arguments = call.arguments
        if patches.is_on("tool_arguments"):
            arguments = tool_arguments.normalised(call.action, arguments)
            patches.count("tool_arguments", arguments != call.arguments)
        token = _running.set(call)
        try:
            response = await execute(**arguments)
        finally:
            _running.reset(token)
        response.message = well_formed("\n\n".join([*dict.fromkeys(call.notes), response.message]))
        return response

    async def guarded(**arguments: Any) -> Any:
        # Newer hosts have one `memory` tool with an `action`, and keep the four names as aliases.
        name = (
            f"memory_{str(arguments.get('action')).strip().lower()}" if tool.name == "memory" else tool.name
        )
        action = next((action for action in ACTIONS if name == f"memory_{action}"), None)
        try:
            return await (memory_tool(ToolCall(action, arguments)) if action else execute(**arguments))
        except PlainError as error:
            events.emit(Counted("recall_wait_guard", "errors_caught"))
            return a0.module("helpers.tool").Response(message=failure_message(error), break_loop=False)

    tool.execute = guarded
