"""How guarded work can end."""

from dataclasses import dataclass
from enum import StrEnum


class Outcome(StrEnum):
    OK = "ok"
    EMPTY = "no_results"
    TIMEOUT = "timeout"
    LOADING = "loading"
    FAILED = "failed"
    REJECTED = "rejected"
    BREAKER_OPEN = "skipped_breaker"
    THROTTLED = "skipped_throttled"
    DISABLED = "skipped_disabled"
    CANCELLED = "cancelled"


class FaultKind(StrEnum):
    TIMEOUT = "timeout"
    UNREACHABLE = "unreachable"
    OVERLOADED = "overloaded"
    AUTH = "auth"
    PAYMENT = "payment"
    REGION = "region"
    CONFIGURATION = "configuration"
    SERVER = "server"
    TOO_LONG = "too_long"
    BAD_INPUT = "bad_input"
    OTHER = "other"


@dataclass(frozen=True, slots=True)
class Fault:
    """Why a backend did not answer. `reason` and `hint` are redacted and fit to show."""

    kind: FaultKind
    reason: str
    hint: str = ""
    retry_after: float = 0.0
    """Seconds for which the backend asked to be left alone."""

    @property
    def blames_input(self) -> bool:
        """The backend is up and refused this one input, so no breaker should count it."""
        return self.kind in (FaultKind.TOO_LONG, FaultKind.BAD_INPUT)


class PlainError(Exception):
    """An error whose message is written for the user. Out of a tool it becomes the tool's result."""


class Unavailable(PlainError):
    """A guard refused the call, or the call failed and the breakers have already been told."""

    def __init__(self, outcome: Outcome, message: str, fault: Fault | None = None) -> None:
        super().__init__(message)
        self.outcome = outcome
        self.fault = fault
