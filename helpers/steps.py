"""What the recall and write pipelines are made of: steps, and the ports that they are handed."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from inspect import iscoroutine
from typing import Any, Generic, TypeVar

from .core.events import Counted, EventStream
from .core.settings import Settings
from .store.protocol import NativeStore

T = TypeVar("T")
Data = TypeVar("Data")
Rerank = Callable[[str, Sequence[str], Settings], Awaitable[list[float]]]
"""How well each text answers a question. Raises Unavailable."""
LONGEST_INLINE = 20_000
"""Characters. Work on more than this leaves the event loop."""


@dataclass(frozen=True, slots=True)
class Ports:
    """All that a step may use besides its data."""

    store: NativeStore
    settings: Settings
    patches: frozenset[str]
    """The hot patches that the caller has on, and that fit the host."""
    events: EventStream
    secrets: Callable[[], Mapping[str, str]]
    off_loop: Callable[[Callable[[], Any]], Awaitable[Any]]
    rerank: Rerank | None = None
    pinned: Callable[[], Collection[str]] = tuple
    """The texts that pins put in every prompt of this store."""

    def count(self, patch: str, amount: int = 1, counter: str = "acted") -> None:
        count(self.events, patch, amount, counter)

    async def compute(self, work: Callable[[], T], characters: int) -> T:
        return work() if characters <= LONGEST_INLINE else await self.off_loop(work)


@dataclass(frozen=True, slots=True)
class Step(Generic[Data]):
    run: Callable[[Data, Ports], Data | Awaitable[Data]]
    patch: str | None = None
    """The hot patch whose switch it obeys."""


async def run(steps: Sequence[Step[Data]], data: Data, ports: Ports) -> Data:
    for step in steps:
        if step.patch is None or step.patch in ports.patches:
            result: Any = step.run(data, ports)
            data = await result if iscoroutine(result) else result
    return data


def count(events: EventStream, patch: str, amount: int = 1, counter: str = "acted") -> None:
    if amount:
        events.emit(Counted(f"patches.{patch}", counter, amount))
