"""The one event stream. Parts say what happened here; every report derives from it."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from .outcomes import Outcome

log = logging.getLogger("memory_hardening")


@dataclass(frozen=True, slots=True)
class Event:
    """Holds no memory text, query or secret: events reach `stats` and log files."""


@dataclass(frozen=True, slots=True)
class Counted(Event):
    """Something countable happened. `section` is a dotted path in `stats`."""

    section: str
    name: str
    amount: int = 1


@dataclass(frozen=True, slots=True)
class Noted(Event):
    """The latest values of some fields of a `stats` section."""

    section: str
    fields: Mapping[str, object]


@dataclass(frozen=True, slots=True)
class RecallStarted(Event):
    backend: str
    scope: str
    agent: str


@dataclass(frozen=True, slots=True)
class RecallEnded(Event):
    """One for each recall, as soon as the turn knows how it went."""

    backend: str
    scope: str
    outcome: Outcome
    seconds: float
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Written(Event):
    """One for each write to a native store. `seconds` is None unless it was stored."""

    result: Literal["stored", "stored_without_vector", "refused", "failed"]
    seconds: float | None = None
    scope: str = ""
    detail: str = ""


@dataclass(frozen=True, slots=True)
class Problem(Event):
    """Something that the user should know. It stays open until `Recovered` names its kind and scope.

    `message` gives the cause and what to check. One that is `passing` reports something that is
    already over, such as a repair, and so is shown but never stays open.
    """

    kind: str
    scope: str
    title: str
    message: str
    severity: Literal["info", "warning", "error"] = "warning"
    passing: bool = False


@dataclass(frozen=True, slots=True)
class Recovered(Event):
    """Closes a problem. Safe to emit when none is open."""

    kind: str
    scope: str


@dataclass(frozen=True, slots=True)
class InternalError(Event):
    """A bug of ours that was kept from reaching a turn."""

    where: str
    error_type: str


class EventStream:
    """Calls listeners on the emitter's thread, so emit outside locks and keep listeners quick."""

    def __init__(self) -> None:
        self._listeners: tuple[Callable[[Event], None], ...] = ()

    def subscribe(self, listener: Callable[[Event], None]) -> None:
        self._listeners += (listener,)

    def emit(self, event: Event) -> None:
        for listener in self._listeners:
            try:
                listener(event)
            except Exception as error:
                log.exception("A listener failed on %s", type(event).__name__)
                if not isinstance(event, InternalError):
                    self.emit(InternalError("listener", type(error).__name__))

    @contextmanager
    def contained(self, where: str) -> Iterator[None]:
        """Count an exception in our own code and go on."""
        try:
            yield
        except Exception as error:
            self.report(where, error)

    def report(self, where: str, error: Exception) -> None:
        log.error("Unexpected error in %s", where, exc_info=error)
        self.emit(InternalError(where, type(error).__name__))
