"""Tells apart the ways in which a Hindsight server does not answer."""

import json
import re
from collections.abc import Iterable

from ...core.outcomes import Fault, FaultKind, PlainError
from ...guards.faults import safe_reason

HINTS = {
    FaultKind.TIMEOUT: "Check that the Hindsight server is running and not overloaded.",
    FaultKind.UNREACHABLE: "Check that the Hindsight server is running, and hindsight_base_url.",
    FaultKind.OVERLOADED: "The server asked for a pause, which is honoured.",
    FaultKind.AUTH: "Check hindsight_api_key, or the variable or secret HINDSIGHT_API_KEY.",
    FaultKind.CONFIGURATION: "Check that hindsight_base_url names Hindsight's API, not its web page.",
    FaultKind.SERVER: "Check the Hindsight server's log, its database and its model provider.",
}
_KINDS = {
    400: FaultKind.BAD_INPUT,
    401: FaultKind.AUTH,
    403: FaultKind.AUTH,
    408: FaultKind.TIMEOUT,
    413: FaultKind.TOO_LONG,
    422: FaultKind.BAD_INPUT,
    429: FaultKind.OVERLOADED,
    502: FaultKind.UNREACHABLE,
    503: FaultKind.OVERLOADED,
    504: FaultKind.TIMEOUT,
}
_NO_BANK = re.compile(r"Bank '.*' not found", re.DOTALL)


class HindsightError(PlainError):
    def __init__(self, kind: FaultKind, reason: str, hint: str | None = None) -> None:
        super().__init__(reason)
        self.fault = Fault(kind, reason, HINTS.get(kind, "") if hint is None else hint)


class NoBank(HindsightError):
    """Nothing has been retained into the bank yet."""

    def __init__(self) -> None:
        super().__init__(FaultKind.BAD_INPUT, "the bank does not exist yet")


def not_hindsight(what: str) -> HindsightError:
    return HindsightError(FaultKind.CONFIGURATION, f"the reply is not Hindsight's: {what}")


def refusal(status: int, body: bytes, private: Iterable[str]) -> HindsightError:
    """The error that a reply other than 2xx stands for. `private` is what it may echo but we must not."""
    detail = _detail(body)
    if status == 404 and _NO_BANK.fullmatch(detail):
        return NoBank()
    kind = _KINDS.get(status, FaultKind.SERVER if status >= 500 else FaultKind.CONFIGURATION)
    if status == 503 and not detail:
        kind = FaultKind.UNREACHABLE  # A gateway with nothing behind it.
    if kind is FaultKind.BAD_INPUT and "too long" in detail.lower():
        kind = FaultKind.TOO_LONG
    if 300 <= status < 400:
        return not_hindsight(f"HTTP {status}, a redirect, which is never followed")
    if not detail and kind in (FaultKind.BAD_INPUT, FaultKind.CONFIGURATION):
        return not_hindsight(f"HTTP {status}")
    return HindsightError(kind, f"HTTP {status} {safe_reason(detail, private)}".rstrip())


def classify(error: Exception) -> Fault:
    if isinstance(error, HindsightError):
        return error.fault
    return Fault(FaultKind.OTHER, type(error).__name__, "Check Agent Zero's console.")


def explain(fault: Fault) -> str:
    return f"{fault.reason.rstrip('.')}. {fault.hint}".rstrip()


def _detail(body: bytes) -> str:
    try:
        detail = json.loads(body)["detail"]
        if isinstance(detail, list):  # Each entry also holds the input, which stays out.
            return "; ".join(f"{'.'.join(map(str, entry['loc']))}: {entry['msg']}" for entry in detail)
        return str(detail)
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""
