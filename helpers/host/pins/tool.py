"""The agent's pin and unpin. A web page can talk an agent into anything, so each change is announced."""

from typing import Any

from ...core.outcomes import PlainError
from ...core.text import well_formed
from ...recall.pins import Pinned
from ...store.pins import pin_of
from .announce import announce
from .board import PinBoard
from .pinning import Pinning


class PinTool:
    def __init__(self, board: PinBoard) -> None:
        self._board = board
        self._actions = {"pin": self._pin, "unpin": self._unpin}

    async def run(self, memory: Any, action: str, key: str, text: str) -> str:
        if not (key or text):
            raise PlainError("the argument `id` or `text` is needed")
        await self._board.refresh(memory.memory_subdir)
        return await self._actions[action](Pinning(memory, self._board), memory.memory_subdir, key, text)

    async def _pin(self, pinning: Pinning, store: str, key: str, text: str) -> str:
        record = await (pinning.by_id(key) if key else pinning.by_text(text))
        if pin_of(record):
            return f"Memory {record.id} is pinned already."
        record = await pinning.pin(record, "agent")
        announce(
            "The agent pinned a memory", store, record, "It is now in every prompt. Undo it, or keep it,"
        )
        return (
            f"Memory {record.id} is pinned, and in every prompt of this store. The user has been told. "
            "Only they can extend it to all projects, on the Memory health page."
        )

    async def _unpin(self, pinning: Pinning, store: str, key: str, text: str) -> str:
        pins = self._board.of(store)
        if len(meant := [each for each in pins if each.record.id == key] or _by_words(pins, text)) != 1:
            listed = "".join(f"\n- {each.record.id}: {each.record.text[:200]}" for each in meant or pins)
            problem = "several pins match" if meant else "no pin matches"
            raise PlainError(f"{problem}. Give one of these ids:{listed}" if pins else "nothing is pinned")
        if meant[0].pin.everywhere:
            raise PlainError("this pin holds in all projects, so only the user can remove it, on the page")
        await pinning.unpin(record := await pinning.by_id(meant[0].record.id))
        announce("The agent unpinned a memory", store, record, "It is still stored. You can pin it again")
        return f"Memory {record.id} is no longer pinned, and is still stored. The user has been told."


def _by_words(pins: list[Pinned], text: str) -> list[Pinned]:
    words = well_formed(text).casefold().split()
    matching = [each for each in pins if words and all(word in each.record.text.casefold() for word in words)]
    return [each for each in matching if each.record.text.casefold().split() == words][:1] or matching
