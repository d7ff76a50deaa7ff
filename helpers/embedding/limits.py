"""What one embedding model has refused, so that it is not asked the same thing again."""

import time
from collections.abc import Callable, Iterable
from math import inf

from ..core.clock import Clock
from ..core.events import Counted, EventStream, Problem, log
from ..core.outcomes import Fault, FaultKind
from ..core.settings import Settings
from ..core.text import head_and_tail, well_formed
from ..guards.faults import Faulted, classify
from ..store.records import HARMLESS_TEXT

REMEMBER_SECONDS = 600
"""Users mend their servers, so a refusal or a learned limit is tried again after this long."""
MOST_REFUSALS = 256
SHORTEST_TEXT = 64
_PAUSES_AFTER_A_TRIP = (0, 0.01, 0.05, 0.1, 0.2, 0.4)
# One text can bring these on: a crash, a tokenizer's 422, a filter's 403, an answer that cannot be read.
_MAYBE_THE_TEXT = (FaultKind.SERVER, FaultKind.CONFIGURATION, FaultKind.AUTH, FaultKind.OTHER)

Send = Callable[[list[str]], list[list[float]]]


class EmbedderLimits:
    def __init__(
        self, name: str, clock: Clock, events: EventStream, secrets: Callable[[], Iterable[str]]
    ) -> None:
        self.name = name
        self._clock = clock
        self._events = events
        self._secrets = secrets
        self._refused: dict[int, tuple[Fault, float]] = {}
        self._refusals_in_a_row = 0
        self._accepted, self._too_long, self._learned_at = "", 0, -inf
        self.paused_scope: str | None = None
        """The store that last got a `Retry-After`."""

    @property
    def longest(self) -> int | None:
        """Bytes of the query that the model took after it had refused a longer one."""
        return (
            len(self._accepted.encode(errors="replace"))
            if self._clock() - self._learned_at < REMEMBER_SECONDS
            else None
        )

    def embed(
        self, texts: list[str], send: Send, settings: Settings, *, is_query: bool = False
    ) -> list[list[float]]:
        """Blocking. Raises `Faulted`."""
        if not all(isinstance(text, str) and text.strip() for text in texts):
            raise Faulted(Fault(FaultKind.BAD_INPUT, "there is no text to embed"))
        texts = [*map(well_formed, texts)]
        try:
            vectors = (
                self._fitted(texts, send, is_query)
                if settings.query_fit_enabled
                else self._once(texts, send, is_query)
            )
        except Faulted as refusal:
            if refusal.fault.blames_input:
                message = f"{refusal.fault.reason.rstrip('.')}. {refusal.fault.hint}"
                self._events.emit(
                    Problem(
                        "embedder_refuses", self.name, "The embedder refused a text", message, passing=True
                    )
                )
            raise
        return vectors

    def _fitted(self, texts: list[str], send: Send, is_query: bool = False) -> list[list[float]]:
        """Too long a text is embedded by its head and tail. What is stored stays whole."""
        # A stored vector is for good, so a document is never cut on the word of an earlier refusal.
        if is_query and self.longest and len(texts[0]) >= self._too_long:
            texts = [head_and_tail(texts[0], len(self._accepted))]
        too_long = 0
        attempt = texts
        while True:
            try:
                vectors = self._once(attempt, send, is_query)
                break
            except Faulted as refusal:
                if refusal.fault.kind is not FaultKind.TOO_LONG:
                    raise
                if len(texts) > 1:
                    return [self._fitted([text], send)[0] for text in texts]
                if (too_long := len(attempt[0])) < 2 * SHORTEST_TEXT:
                    raise
                attempt = [head_and_tail(texts[0], too_long // 2)]
                self._events.emit(Counted("patches.query_fit", "retries"))
        if too_long and is_query:
            self._accepted, self._too_long, self._learned_at = attempt[0], too_long, self._clock()
        return vectors

    def _once(self, texts: list[str], send: Send, is_query: bool) -> list[list[float]]:
        request = hash(tuple(texts))
        earlier = self._refused.get(request)
        if earlier and self._clock() - earlier[1] < REMEMBER_SECONDS:
            raise Faulted(earlier[0])
        try:
            vectors = _sent(texts, send)
        except Exception as error:
            fault = classify(error, "embedding model", [*texts, *self._secrets()])
            # Or one such text would open the breaker again and again. A query is never sent again.
            if (
                fault.kind in _MAYBE_THE_TEXT
                and not (is_query or fault.retry_after)
                and _answers([HARMLESS_TEXT], send)
            ):
                if again := _answers(texts, send):
                    return again
                fault = Fault(FaultKind.BAD_INPUT, fault.reason, "The embedding model answers other texts.")
            if fault.blames_input:
                self._refusals_in_a_row += fault.kind is FaultKind.BAD_INPUT
                newest = list(self._refused.copy().items())[-MOST_REFUSALS:]
                self._refused = dict([*newest, (request, (fault, self._clock()))])
            raise Faulted(fault) from error
        if self._refusals_in_a_row > 1:  # It may have refused everything, and been mended since.
            self._refused = {}
        self._refusals_in_a_row = 0
        return vectors


def _answers(texts: list[str], send: Send) -> list[list[float]] | None:
    try:
        return _sent(texts, send)
    except Exception:  # The caller reports the failure that led here.
        return None


def _sent(texts: list[str], send: Send) -> list[list[float]]:
    """The host's client can trip over another thread, as at boot. That says nothing of the embedder."""
    for pause in _PAUSES_AFTER_A_TRIP:
        try:
            return send(texts)
        except Exception as error:
            if "changed size during iteration" not in str(error):
                raise
            log.warning("The embedding client tripped over another thread, and is asked again")
            time.sleep(pause)
    return send(texts)
