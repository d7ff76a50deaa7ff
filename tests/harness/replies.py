"""What the mock models say."""

import itertools
import json
from dataclasses import dataclass
from threading import Event

# A phrase from each utility system prompt. The stand-in's prompts contain the same phrases.
PROMPT_KINDS = {
    "consolidation": "memory consolidation",
    "keywords": "keyword extraction",
    "filter": "enumerated list of memories",
    "query": "search query",
    "solutions": "technical solutions",
    "fragments": "worth memorizing",
}
DEFAULT_UTILITY_REPLIES = {
    "fragments": [],
    "solutions": [],
    "query": lambda request: request.message[:300],
    "filter": list(range(20)),
    "keywords": [],
    "consolidation": {"action": "keep_separate", "reasoning": "They differ."},
    "other": "A chat",
}
_step_numbers = itertools.count()


def prompt_kind(system):
    opening = system[:600].casefold()
    return next((kind for kind, phrase in PROMPT_KINDS.items() if phrase in opening), "other")


@dataclass(frozen=True)
class Step:
    """One reply of the chat model, given after `delay` seconds and once `gate` is set."""

    content: str
    delay: float = 0
    gate: Event | None = None


def tool(name, /, *, delay=0, gate=None, **arguments):
    return Step(json.dumps({"tool_name": name, "tool_args": arguments}), delay, gate)


def carry_on(*, delay=0, gate=None):
    """A step that does nothing. Each differs, because the host objects to a repeated reply."""
    return tool("carry_on", number=next(_step_numbers), delay=delay, gate=gate)


def answer(text="Done.", *, delay=0, gate=None):
    return tool("response", text=text, delay=delay, gate=gate)
