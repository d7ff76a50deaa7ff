"""The stores whose last recall was refused, or whose last write failed. No breaker counts either."""

from collections.abc import Callable

from ..core.events import Event, Problem, RecallEnded, Recovered, Written
from ..core.outcomes import Outcome

REFUSING = "memory_refusing"


class LastOutcomes:
    """A success is announced as `Recovered`, so that it ends the notice of the same fault too."""

    def __init__(self, emit: Callable[[Event], None]) -> None:
        self._emit = emit
        self._bad: dict[tuple[str, str], Problem] = {}

    def __call__(self, event: Event) -> None:
        match event:
            case RecallEnded("native", scope, Outcome.REJECTED, _, detail):
                message = f"{scope}: the embedder refused the last recall's query ({detail.rstrip('.')})."
                self._bad.setdefault((REFUSING, scope), Problem(REFUSING, scope, "A recall failed", message))
            case RecallEnded("native", scope, Outcome.OK | Outcome.EMPTY) if (REFUSING, scope) in self._bad:
                self._emit(Recovered(REFUSING, scope))
            case Written("failed", _, scope, detail):
                message = detail or f"The last write to memory store '{scope}' failed."
                self._bad["store_write", scope] = Problem(
                    "store_write", scope, "A save failed", message, "error"
                )
            case Written("stored" | "stored_without_vector", _, scope) if ("store_write", scope) in self._bad:
                self._emit(Recovered("store_write", scope))
            case Problem(kind, scope) if kind == REFUSING:
                self._bad[kind, scope] = event
            case Recovered(kind, scope):
                self._bad.pop((kind, scope), None)

    @property
    def problems(self) -> list[Problem]:
        return list(self._bad.copy().values())
