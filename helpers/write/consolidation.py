"""Judges what the utility model decided to do with a new fact and the memories that are like it."""

from collections.abc import Collection
from typing import Any, Protocol


class Decision(Protocol):
    """The host's. Each field is whatever the model wrote."""

    action: Any
    memories_to_remove: Any
    memories_to_update: Any
    new_memory_content: Any


def is_sound(decision: Decision, shown: Collection[str]) -> bool:
    """Whether it has text to store and touches only memories that the model was shown."""
    action = decision.action.value
    removals, updates = decision.memories_to_remove or [], decision.memories_to_update or []
    if action == "skip":
        return True
    if not (
        isinstance(removals, list) and isinstance(updates, list) and all(isinstance(u, dict) for u in updates)
    ):
        return False
    if action == "update" and updates:
        ids, texts = [u.get("id") for u in updates], [u.get("new_content") for u in updates]
    else:
        ids, texts = removals if action in ("merge", "replace") else [], [decision.new_memory_content]
    known = all(isinstance(key, str) and key in shown for key in ids)
    return known and all(isinstance(text, str) and text.strip() for text in texts)


def skipped_updates(decision: Decision, written: Collection[str]) -> list[str]:
    """The host skips an update whose target has gone, and its text with it."""
    updates = decision.memories_to_update if decision.action.value == "update" else []
    return [text for update in updates or [] if (text := update["new_content"]) not in written]
