"""A made-up fault for a limited time, to watch the guards at work."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from ..core.clock import Clock
from ..core.outcomes import Fault, FaultKind
from .faults import Faulted

T = TypeVar("T")
FAULT = Fault(FaultKind.SERVER, "the fault drill made this recall fail", "Nothing is really wrong.")
LATE = Fault(FaultKind.TIMEOUT, "the fault drill made this recall late", FAULT.hint)
LOOK_SECONDS = 0.05


@dataclass
class Drill:
    fault: Literal["slow", "failing"]
    delay: float
    ends_at: float
    clock: Clock
    scopes: set[str] = field(default_factory=set)
    """Those that it has disturbed, whose breakers close when it ends."""

    @property
    def remaining(self) -> float:
        return max(0.0, self.ends_at - self.clock())

    async def disturb(self, scope: str, call: Callable[[], Awaitable[T]]) -> T:
        if self.remaining:
            self.scopes.add(scope)
            if self.fault == "failing":
                raise Faulted(FAULT)
            until = self.clock() + self.delay
            while self.clock() < until and self.remaining:
                await asyncio.sleep(LOOK_SECONDS)
        return await call()
