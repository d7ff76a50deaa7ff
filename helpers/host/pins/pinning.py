"""Pinning and unpinning in one store, for the page and the agent alike."""

from functools import partial
from inspect import unwrap
from typing import Any

from ...core.origin import caused_by
from ...core.outcomes import PlainError
from ...core.text import well_formed
from ...recall.pins import size
from ...store.pins import Pin, pin_of, with_pin
from ...store.protocol import WriteRequest
from ...store.records import Record
from ..stores.native_stores import native_store
from .board import PinBoard

AREAS = ("main", "fragments", "solutions")


class Pinning:
    def __init__(self, memory: Any, board: PinBoard) -> None:
        """The board must be up to date."""
        self._memory, self._board = memory, board
        # Past our own wrapper, which lets no edit change a pin.
        own = {
            name: partial(unwrap(getattr(type(memory), f"{name}_documents")), memory)
            for name in ("insert", "update")
        }
        self._store = native_store(memory, **own)

    async def by_id(self, key: str) -> Record:
        if not (found := await self._store.get([key])):
            raise PlainError(f"The store {self._store.name} has no memory with the id {key!r:.100}.")
        return found[0]

    async def by_text(self, text: str) -> Record:
        """The memory that has this very text, or else a new one, which has no id yet."""
        if not (text := well_formed(text).strip()):
            raise PlainError("There is no text to pin.")
        found = [record for area in AREAS for record in await self._store.find_text(area, text)]
        return max(found, key=lambda record: bool(pin_of(record)), default=Record("", text))

    async def pin(self, record: Record, by: str, *, everywhere: bool = False) -> Record:
        old, saved = pin_of(record), False
        if not old or (everywhere and not old.everywhere):
            self._check_room(record.text, everywhere)
        # A knowledge file takes its memories with it when it changes, so the pin gets a copy.
        if not record.id or (record.metadata.get("knowledge_source") and not old):
            metadata = {"area": "main", "saved_by": by}
            record = await self.by_id(await self._memory.insert_text(record.text, metadata))
            if (old := pin_of(record)) and by != "user":  # Masking made it a text that is pinned already.
                return record
            saved = by == record.metadata.get("saved_by") == "agent"  # A duplicate has no such mark.
        return await self._set(record, Pin(by, old.at if old else self._store.timestamp(), everywhere, saved))

    async def unpin(self, record: Record) -> None:
        await self._set(record, None)

    async def undo(self, record: Record) -> bool:
        """Take back a pin of the agent's. Returns whether its memory, saved for it, went too."""
        if not (pin := pin_of(record)) or pin.by != "agent":
            raise PlainError("This memory has no pin of the agent's to undo.")
        await (self._store.remove([record.id]) if pin.saved else self.unpin(record))
        return pin.saved

    async def answer_correction(self, record: Record, *, accept: bool) -> None:
        """Accepted, the correction takes the pinned memory's place. Refused, it stays as a plain memory."""
        pinned = next((each for each in self._board.of(self._store.name) if each.record == record), None)
        if not (pinned and (heir := pinned.correction)):
            raise PlainError("This pin has no correction that waits for an answer.")
        if not accept:
            await self._set(heir, None)
            return
        self._check_room(heir.text, pinned.pin.everywhere, in_place_of=record.text)
        with caused_by("consolidation"):  # So that history tells what it replaced.
            replaced = {each.id: each.text for each in (record, heir)}
            [new] = await self._store.write(WriteRequest([with_pin(heir, None)], (), replaced))
        await self._set(new, Pin("user", pinned.pin.at, pinned.pin.everywhere))

    async def _set(self, record: Record, pin: Pin | None) -> Record:
        if (changed := with_pin(record, pin)) != record:
            await self._store.write(WriteRequest(edit=[changed]))
        return changed

    def _check_room(self, text: str, everywhere: bool, in_place_of: str = "") -> None:
        if not (budget := self._board.budget):
            raise PlainError("Pins are off, because pins_budget_chars is 0.")
        for name in dict.fromkeys([self._store.name, *(self._board.names if everywhere else ())]):
            texts = [each.record.text for each in self._board.of(name) if each.record.text != in_place_of]
            if size([*texts, text]) > budget:
                raise PlainError(
                    f"Not pinned: it has {len(text):,} characters, and pins already take {size(texts):,} of "
                    f"the {budget:,} that a prompt of store {name} may hold. Pin a shorter text, unpin "
                    "another, or raise pins_budget_chars."
                )
