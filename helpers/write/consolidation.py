"""Judges what the utility model decided to do with a new fact and the memories that are like it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, Protocol

from ..steps import Ports
from ..store.records import Record
from .data import Write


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


def only_rewords(decision: Decision, fact: str, shown: Collection[str]) -> bool:
    """Whether it would put a second wording beside a fact that is stored already."""
    return decision.action.value == "keep_separate" and fact in shown


def skipped_updates(decision: Decision, written: Collection[str]) -> list[str]:
    """The host skips an update whose target has gone, and its text with it."""
    return [text for _, text in updates_of(decision) if text not in written]


def updates_of(decision: Decision) -> list[tuple[str, str]]:
    """Each target's id, with its new text."""
    updates = decision.memories_to_update if decision.action.value == "update" else []
    return [(update["id"], update["new_content"]) for update in updates or []]


def originals_of(heir: Record, records: Sequence[Record], write: Write) -> list[Record]:
    """Those that `heir` stands for. One decision can update several memories, each with its own text."""
    own = heir.metadata.get("updated_from") if len(write.request.add) > 1 else None
    return [record for record in records if own in (None, record.id)]


async def inherit_area(write: Write, ports: Ports) -> Write:
    """What was saved on purpose stays in its area when a fragment corrects it."""
    if not (texts := write.request.remove_if_unchanged):
        return write
    originals = await ports.store.get(list(texts))

    def placed(heir: Record) -> Record:
        areas = (record.metadata.get("area") for record in originals_of(heir, originals, write))
        area = next((area for area in areas if area and area != "fragments"), None)
        return replace(heir, metadata=heir.metadata | {"area": area}) if area else heir

    return replace(write, request=replace(write.request, add=[*map(placed, write.request.add)]))
