"""The step that keeps a text from being stored twice in one area."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from ..steps import Ports
from ..store.records import Record
from .data import Write

HOST_KEYS = ("id", "timestamp", "area")
POLL_SECONDS = 0.02
MINUTE = len("2026-01-01T00:00")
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
    if not request.add or any(map(_is_knowledge, request.add)):
        return write
    answers: dict[tuple[str, str], Record | int] = {}
    add: list[Record] = []
    edit = list(request.edit)
    for record in request.add:
        if (key := _key(record)) in answers:
            continue
        copies = await ports.store.find_text(*key)
        staying = (
            one for one in copies if not _is_knowledge(one) and one.id not in request.remove_if_unchanged
        )
        if copy := next(staying, None):
            answers[key] = renewed = _renewed(copy, record, write.by_tool, ports)
            edit += [renewed] if renewed != copy else []
        else:
            answers[key] = len(add)
            add.append(record)
    if len(add) == len(request.add):
        return write
    ports.count("no_duplicates", len(request.add) - len(add))
    return replace(
        write,
        request=replace(request, add=add, edit=edit),
        answers=tuple(answers[_key(record)] for record in request.add),
        notes=(*write.notes, KNOWN),
    )


def _renewed(copy: Record, given: Record, by_tool: bool, ports: Ports) -> Record:
    """The agent may save a known text again to tag it. And of two facts that conflict, the newer wins."""
    metadata, now = dict(copy.metadata), ports.store.timestamp()
    if by_tool:
        metadata |= {key: value for key, value in given.metadata.items() if key not in HOST_KEYS}
    # The stock update deletes before it embeds, which is too great a risk for a date alone.
    if ports.store.has_history and str(metadata.get("timestamp"))[:MINUTE] != now[:MINUTE]:
        metadata["timestamp"] = now
    return replace(copy, metadata=metadata)


def _key(record: Record) -> tuple[str, str]:
    return str(record.metadata.get("area") or "main"), record.text


def _is_knowledge(record: Record) -> bool:
    return bool(record.metadata.get("knowledge_source")) and "consolidation_action" not in record.metadata
