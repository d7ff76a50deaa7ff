"""Breakers that the user holds open. A hold outranks every setting, and lasts until a reset or a restart."""

from typing import Any

from ..core.events import EventStream, Problem, Recovered
from ..core.outcomes import Fault, FaultKind, Outcome, Unavailable
from .breaker import Breaker, State

FAULT = Fault(FaultKind.OTHER, "the breaker is held open", "Reset it on the Memory Hardening dashboard.")


class Holds:
    """The scope None stands for the whole backend."""

    def __init__(self, backend: str, events: EventStream) -> None:
        self._backend = backend
        self._kind = f"{backend}_held"
        self._events = events
        self.scopes: set[str | None] = set()

    def hold(self, scope: str | None) -> None:
        self.scopes.add(scope)
        self._events.emit(self._problem(scope))

    def problems(self) -> list[Problem]:
        return [*map(self._problem, self.scopes.copy())]

    def _problem(self, scope: str | None) -> Problem:
        message = f"{scope or 'Every scope'}: no {self._backend} call is made until the breaker is reset."
        return Problem(self._kind, scope or "", "A breaker is held open", message)

    def release(self, scope: str | None) -> bool:
        """Without a scope, every hold. False if there was none."""
        released = [held for held in self.scopes.copy() if scope in (None, held)]
        for held in released:
            self.scopes.discard(held)
            self._events.emit(Recovered(self._kind, held or ""))
        return bool(released)

    def refusal(self, scope: str) -> Unavailable | None:
        held = scope in self.scopes or None in self.scopes
        return Unavailable(Outcome.BREAKER_OPEN, FAULT.reason, FAULT) if held else None

    def shown(self, scope: str | None, breaker: Breaker) -> dict[str, Any]:
        shown = breaker.snapshot()
        shown["held"] = scope in self.scopes
        return shown | {"state": State.OPEN.value} if shown["held"] else shown
