"""Long background work stands still while a chat works."""

from math import inf
from threading import Event

from ..core.clock import Clock

QUIET_SECONDS = 1.0


class RightOfWay:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._busy_until = -inf

    def claim(self) -> None:
        """A turn has begun or built a prompt."""
        self._busy_until = self._clock() + QUIET_SECONDS

    def give(self, latest: float, stopped: Event | None = None) -> None:
        """Blocks, but not past `latest`, so that the work ends even beside an agent that never rests."""
        while (left := min(self._busy_until, latest) - self._clock()) > 0:
            if (stopped or Event()).wait(left):
                return
