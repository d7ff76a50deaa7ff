"""A circuit breaker with a sliding window, one half-open probe and a growing cooldown."""

from collections import deque
from dataclasses import dataclass
from enum import StrEnum
from random import Random
from threading import Lock
from typing import Any

from ..core.clock import Clock, to_epoch

LONGEST_COOLDOWN = 10
"""As a multiple of the configured one."""


class State(StrEnum):
    CLOSED = "closed"
    OPEN = "open"
    HALF_OPEN = "half_open"


@dataclass(frozen=True, slots=True)
class BreakerPolicy:
    window: float
    threshold: int
    cooldown: float
    max_entries: int = 64
    min_sources: int = 1
    """How many different sources must have failed within the window."""


_AT_REST = {
    "state": State.CLOSED.value,
    "opened_at": None,
    "cooldown_remaining_sec": 0.0,
    "half_open_in_flight": False,
    "failure_count": 0,
}


class Breaker:
    """Hands out tickets; each must end in `succeed`, `fail` or `release`.

    A ticket is the number of the state in which it was given. A call can outlive that state, and then its
    result says nothing about the present one: an old success must not close a breaker that has since opened.
    """

    def __init__(self, clock: Clock, random: Random) -> None:
        self._clock = clock
        self._random = random
        self._lock = Lock()
        self._failures: deque[tuple[float, str]] = deque()
        self._generation = 1
        self._closed_ticket: int | None = 1
        self._probing = False
        self._failed_probes = 0
        self._opened_at = self._retry_at = self._window = 0.0

    @property
    def state(self) -> State:
        if self._closed_ticket:
            return State.CLOSED
        return State.OPEN if self._clock() < self._retry_at else State.HALF_OPEN

    @property
    def refusing(self) -> bool:
        return not self._closed_ticket and (self._probing or self._clock() < self._retry_at)

    @property
    def cooldown_remaining(self) -> float:
        return 0.0 if self._closed_ticket else max(0.0, self._retry_at - self._clock())

    def acquire(self) -> int | None:
        """A ticket, or None when the call must not be made."""
        if ticket := self._closed_ticket:
            return ticket
        with self._lock:
            if self.refusing:
                return None
            self._probing = not self._closed_ticket
            return self._generation

    def is_probe(self, ticket: int) -> bool:
        return self._probing and ticket == self._generation

    def succeed(self, ticket: int) -> None:
        if ticket != self._closed_ticket:
            with self._lock:
                if self.is_probe(ticket):
                    self._close()

    def release(self, ticket: int) -> None:
        """The call proved nothing. If it was the probe, the next caller gets to probe."""
        with self._lock:
            if self.is_probe(ticket):
                self._probing = False

    def fail(self, ticket: int, policy: BreakerPolicy, source: str = "") -> bool:
        """Whether this failure opened the breaker."""
        with self._lock:
            if ticket != self._generation:
                return False
            now, failures = self._clock(), self._failures
            self._window = policy.window
            failures.append((now, source))
            most = max(policy.max_entries, policy.threshold)
            while len(failures) > most or failures[0][0] <= now - policy.window:
                failures.popleft()
            if self._probing:
                self._failed_probes += 1
            elif len(failures) < policy.threshold or len({by for _, by in failures}) < policy.min_sources:
                return False
            self._open(now, self._grown(policy.cooldown))
            return True

    def pause(self, seconds: float) -> None:
        """Be open for at least this long, whatever the count of failures."""
        with self._lock:
            if self.cooldown_remaining < seconds:
                self._open(self._clock(), seconds)

    def forgive(self, source: str) -> None:
        """`source` works again, so its failures no longer speak for a common cause."""
        with self._lock:
            self._failures = deque(failure for failure in self._failures if failure[1] != source)

    def reset(self) -> None:
        with self._lock:
            self._close()

    def snapshot(self) -> dict[str, Any]:
        if self._closed_ticket and not self._failures:  # The usual case, which `stats` meets for each store.
            return dict(_AT_REST)
        with self._lock:
            since = self._clock() - self._window
            return {
                "state": self.state.value,
                "opened_at": None if self._closed_ticket else to_epoch(self._opened_at, self._clock),
                "cooldown_remaining_sec": self.cooldown_remaining,
                "half_open_in_flight": self._probing,
                "failure_count": sum(at > since for at, _ in self._failures),
            }

    def _grown(self, cooldown: float) -> float:
        if self._failed_probes:
            # Jitter keeps stores that failed together from probing together.
            cooldown *= min(2**self._failed_probes, LONGEST_COOLDOWN) * self._random.uniform(0.75, 1)
        return cooldown

    def _open(self, now: float, cooldown: float) -> None:
        self._opened_at, self._retry_at = now, now + cooldown
        self._generation += 1
        self._closed_ticket = None
        self._probing = False

    def _close(self) -> None:
        self._generation += 1
        self._closed_ticket = self._generation
        self._probing = False
        self._failed_probes = 0
        self._failures.clear()
