"""The step that keeps a text from being stored twice in one area."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from ..steps import Ports
from ..store.pins import PIN, pin_of
from ..store.records import Record
from .data import Write
from .related import is_knowledge

HOST_KEYS = ("id", "timestamp", "area")
POLL_SECONDS = 0.02
KNOWN = "This text was already in memory, so no second copy was made."


class Claims:
    """Embedding comes between the check and the write, so an equal write has to wait for this one."""

    def __init__(self) -> None:
        self._held: dict[object, object] = {}

    @asynccontextmanager
    async def hold(self, write: Write, store: str) -> AsyncIterator[None]:
        claim, key = object(), (store, *map(_key, write.request.add))
        while self._held.setdefault(key, claim) is not claim:  # Writes come from several event loops.
            await asyncio.sleep(POLL_SECONDS)
        try:
            yield
        finally:
            del self._held[key]


async def drop_duplicates(write: Write, ports: Ports) -> Write:
    request = write.request
    # A knowledge file owns its chunks and deletes them when it changes, so they are never shared.
    if not request.add or any(map(is_knowledge, request.add)):
        return write
    copies: dict[tuple[str, str], Record] = {}
    for key in dict.fromkeys(map(_key, request.add)):
        if found := [one for one in await ports.store.find_text(*key) if not is_knowledge(one)]:
            copies[key] = found[0]
    removals = dict(request.remove_if_unchanged)
    for copy in copies.values():
        removals.pop(copy.id, None)
    answers: dict[tuple[str, str], Record | int] = {}
    add: list[Record] = []
    tag: list[Record] = []
    supersedes = bool(removals) and len(copies) == len(request.add)
    for record in request.add:
        if (key := _key(record)) in answers:
            continue
        known = copies.get(key)
        if known and not pin_of(known) and (supersedes or _marks_anew(record, known)):
            # History links what goes to what the same change adds, so the copy is written anew.
            removals[known.id], record = (
                known.text,
                replace(record, metadata=known.metadata | record.metadata),
            )
        elif known:
            tags = _new_tags(record, known) if write.by_tool else {}
            answers[key] = replace(known, metadata=known.metadata | tags)
            tag += [replace(known, metadata=tags)] if tags else []
            continue
        answers[key] = len(add)
        add.append(record)
    request = replace(request, add=add, tag=tag, remove_if_unchanged=removals)
    if not (known_count := len(write.request.add) - len(add)):
        return replace(write, request=request) if copies else write
    ports.count("no_duplicates", known_count)
    given = tuple(answers[_key(record)] for record in write.request.add)
    return replace(write, request=request, answers=given, notes=(*write.notes, KNOWN))


def _marks_anew(given: Record, copy: Record) -> bool:
    """Whether it corrects a pin that its copy does not."""
    return PIN in given.metadata and given.metadata[PIN] != copy.metadata.get(PIN)


def _new_tags(given: Record, copy: Record) -> dict[str, Any]:
    """The agent may save a known text again to tag it."""
    return {
        key: value
        for key, value in given.metadata.items()
        if key not in HOST_KEYS and (key not in copy.metadata or copy.metadata[key] != value)
    }


def _key(record: Record) -> tuple[str, str]:
    return str(record.metadata.get("area") or "main"), record.text
