"""Memory's calls to the utility model: clamped to its window, and behind a breaker of their own."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from ...core.clock import Clock
from ...core.events import Counted, EventStream, Noted, Problem
from ...core.outcomes import Fault, FaultKind, Unavailable
from ...core.text import well_formed
from ...guards.chain import GuardChain
from ...guards.clamp import SMALLEST_BUDGET, clamp, fit_tokens
from ...guards.faults import Faulted, classify, stated_window
from ...guards.work import Work
from ...write.jobs import Job

T = TypeVar("T")
SECTION = "history_clamp"
REMEMBER_SECONDS = 3600
"""After this long a learned limit is dropped, in case the server's window has been raised."""


@dataclass(frozen=True)
class UtilityRequest(Generic[T]):
    model: str
    """Names its breaker."""
    api_key: str
    system: str
    message: str
    is_history: bool
    """The message is nothing but chat history. The other prompts open with what they are about."""
    budget: int
    """Characters."""
    window: int | None
    """Tokens of input, the system prompt included."""
    send: Callable[[str], Awaitable[T]]


class UtilityGuard:
    def __init__(
        self,
        chain: GuardChain,
        clock: Clock,
        events: EventStream,
        count_tokens: Callable[[str], int],
        secrets: Callable[[], Iterable[str]],
    ) -> None:
        self._chain = chain
        self._clock = clock
        self._events = events
        self._count_tokens = count_tokens
        self._secrets = secrets
        self._learned: dict[tuple[str, int], tuple[int, float]] = {}

    async def call(self, request: UtilityRequest[T], work: Work) -> T:
        """Raises `Unavailable`."""
        ask = partial(self._ask, request, work)
        if not isinstance(work, Job):
            # Half of the recall's time, so that the search itself still fits after a failure.
            deadline = work.settings.watchdog_await_cap_sec / 2
            return await self._chain.run(request.model, work.settings, ask, deadline=deadline)
        # A job's only deadline is the watchdog's hard cap, which fails this permit when it strikes.
        permit = work.utility_permit = self._chain.admit(request.model, work.settings)
        try:
            reply = await ask()
            permit.succeed()
            return reply
        except Exception as error:
            raise self._refused(request, self._chain.judge(permit, error)) from error
        finally:
            permit.release()
            work.utility_permit = None

    async def _ask(self, request: UtilityRequest[T], work: Work) -> T:
        settings = work.settings
        acts = settings.history_clamp_enabled and not settings.observe_only
        head = 0 if request.is_history else len(request.message)
        notice = settings.history_clamp_inject_truncation_notice
        cut = partial(clamp, request.message, keep_head=head, notice=notice)
        budget = self._budget(request, cut) if settings.history_clamp_enabled else len(request.message)
        if settings.observe_only and budget < len(request.message):
            self._events.emit(Counted("observe_only", "clamps"))
        overflow = None
        while True:
            message = cut(budget) if acts else request.message
            if settings.history_clamp_enabled:
                self._count(budget, len(request.message), len(message), is_retry=bool(overflow))
            if isinstance(work, Job):
                work.prompt_was_cut = len(message) < len(request.message)
            try:
                reply = await request.send(well_formed(message))
                break
            except Exception as error:
                fault = classify(error, "utility model", [message, request.api_key, *self._secrets()])
                if fault.kind is not FaultKind.TOO_LONG or not acts or len(message) <= SMALLEST_BUDGET:
                    raise Faulted(fault) from error
                overflow = (fault, stated_window(error))
                budget = max(SMALLEST_BUDGET, len(message) // 2)
                if overflow[1] and (room := overflow[1] - self._count_tokens(request.system)) > 0:
                    budget = fit_tokens(cut, budget, room, self._count_tokens)
        if isinstance(work, Job) and request.is_history:
            work.history_read = message
        if overflow:
            self._learn(request, budget, *overflow)
        return reply

    def _budget(self, request: UtilityRequest[T], cut: Callable[[int], str]) -> int:
        budget = request.budget
        learned = self._learned.get(_prompt_key(request))
        if learned and self._clock() - learned[1] < REMEMBER_SECONDS:
            budget = min(budget, learned[0])
        if request.window:
            room = max(1, request.window - self._count_tokens(request.system))
            budget = fit_tokens(cut, budget, room, self._count_tokens)
        return budget

    def _count(self, budget: int, before: int, after: int, *, is_retry: bool) -> None:
        self._events.emit(Counted(SECTION, "overflow_retries" if is_retry else "memory_calls"))
        if budget < before and not is_retry:
            self._events.emit(Counted(SECTION, "clamped"))
        status = "clamped" if after < before else "skipped_within_budget"
        last = {
            "last_budget": budget,
            "last_orig_chars": before,
            "last_new_chars": after,
            "last_status": status,
        }
        self._events.emit(Noted(SECTION, last))

    def _learn(self, request: UtilityRequest[T], budget: int, fault: Fault, window: int | None) -> None:
        self._learned[_prompt_key(request)] = (budget, self._clock())
        takes = f"only {window:,} tokens" if window else "less than its settings say"
        message = f"{request.model} takes {takes}, so memory now sends it {budget:,} characters. {fault.hint}"
        title = "The utility model's context window is smaller than configured"
        self._events.emit(Problem("utility_window", request.model, title, message, passing=True))

    def _refused(self, request: UtilityRequest[T], failure: Unavailable) -> Unavailable:
        """No breaker counts a refused input, so none will tell the user of it."""
        if failure.fault and failure.fault.blames_input:
            message = f"{request.model}: {failure.fault.reason.rstrip('.')}. {failure.fault.hint}"
            title = "The utility model refused a memory prompt"
            self._events.emit(Problem("utility_refuses", request.model, title, message, passing=True))
        return failure


def _prompt_key(request: UtilityRequest[T]) -> tuple[str, int]:
    """What fits beside one system prompt says little about another's."""
    return request.model, hash(request.system)
