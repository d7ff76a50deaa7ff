"""The stores whose last recall was refused, or whose last write failed. No breaker counts either."""

from ..core.events import Event, Problem, RecallEnded, Recovered, Written
from ..core.outcomes import Outcome

REFUSING = "memory_refusing"


class LastOutcomes:
    def __init__(self) -> None:
        self._bad: dict[tuple[str, str], Problem] = {}

    def __call__(self, event: Event) -> None:
        match event:
            case RecallEnded("native", scope, Outcome.REJECTED, _, detail):
                message = f"{scope}: the embedder refused the last recall's query ({detail.rstrip('.')})."
                self._bad.setdefault((REFUSING, scope), Problem(REFUSING, scope, "A recall failed", message))
            case RecallEnded("native", scope, Outcome.OK | Outcome.EMPTY):
                self._bad.pop((REFUSING, scope), None)
            case Written("failed", _, scope, detail):
                message = detail or f"The last write to memory store '{scope}' failed."
                self._bad["store_write", scope] = Problem(
                    "store_write", scope, "A save failed", message, "error"
                )
            case Written("stored" | "stored_without_vector", _, scope):
                self._bad.pop(("store_write", scope), None)
            case Problem(kind, scope) if kind == REFUSING:
                self._bad[kind, scope] = event
            case Recovered(kind, scope):
                self._bad.pop((kind, scope), None)

    @property
    def problems(self) -> list[Problem]:
        return list(self._bad.copy().values())
