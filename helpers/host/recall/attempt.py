"""One recall, from the host's call to its line in the chat log."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from ...core.events import Counted, Problem, RecallEnded, RecallStarted, Recovered, log
from ...core.outcomes import Fault, FaultKind, Outcome, PlainError, Unavailable
from ...guards.faults import Faulted
from ...guards.work import current_work
from ...recall.data import Recall
from ...runtime import Runtime
from .. import a0
from ..stores.loader import LOAD_HINT
from .search import RecallWork

SUCCESSES = (Outcome.OK, Outcome.EMPTY)
_HEADINGS = {
    Outcome.TIMEOUT: "Memory search timed out",
    Outcome.LOADING: "Memory search not ready",
    Outcome.FAILED: "Memory search failed",
    Outcome.REJECTED: "Memory search refused",
    Outcome.BREAKER_OPEN: "Memory search skipped",
    Outcome.THROTTLED: "Memory search skipped",
    Outcome.CANCELLED: "Memory search cancelled",
}


class Attempt:
    def __init__(
        self,
        runtime: Runtime,
        agent: a0.Agent,
        work: RecallWork,
        log_item: Any,
    ) -> None:
        self._runtime, self._agent, self.work = runtime, agent, work
        self.scope, self.settings, self.log_item = work.scope, work.settings, log_item
        self._first_heading = log_item.heading
        self.iteration: int = agent.loop_data.iteration
        self._deadline_setting = deadline_setting(work.memory_settings)
        self.deadline: float = getattr(work.settings, self._deadline_setting)
        self.started_at = runtime.clock()
        work.due_at = self.started_at + self.deadline
        self._search_began: float | None = None
        self.found: Recall | None = None
        self.failure: Unavailable | None = None
        self.reported: Outcome | None = None
        self.seconds = 0.0
        self.detail = self._fallback = self._heading = ""
        self.noticed = False
        """The wait step has acted on what was reported."""
        self.delivered = False
        self._is_drilled = runtime.memory.drill is not None

    def start(
        self,
        loaded: Callable[[], Awaitable[None]] | None,
        search: Callable[[], Awaitable[Recall]],
        *,
        charge: bool,
    ) -> None:
        chat = self._agent.context.id
        self._runtime.events.emit(RecallStarted("native", self.scope, f"{chat}:{self._agent.number}"))
        recall = self._run(loaded, search, charge)
        self.watched = self._runtime.watchdog.start(
            recall, self.settings, chat=chat, iteration=self.iteration
        )
        self.task = self.watched.task
        self.task.add_done_callback(self._ended)

    def note_used(self) -> None:
        if self.reported not in SUCCESSES:
            self._fallback = ""
            self._show("Memory search answered late, and is used from the next step")
            self._runtime.events.emit(Counted("telemetry.counters", "recall_late_used"))

    def note_fallback(self, found: str) -> None:
        self._fallback = f"{found}. "
        self._show(self._heading)

    def give_up_waiting(self) -> None:
        """The turn goes on without it. The search does too, for the next step."""
        if self._search_began is None:
            self._report(Outcome.LOADING, "the store is still loading")
        else:
            self._report(Outcome.TIMEOUT, f"no answer within {self.deadline:g} s")

    async def _run(
        self,
        loaded: Callable[[], Awaitable[None]] | None,
        search: Callable[[], Awaitable[Recall]],
        charge: bool,
    ) -> None:
        current_work.set(self.work)
        try:
            if loaded:
                await loaded()
            self._search_began, self.work.has_permit = self._runtime.clock(), True
            self.found = await self._runtime.memory.run(
                self.scope,
                self.settings,
                lambda: self._blaming_the_cause(search),
                deadline=self.deadline,
                charge=charge,
                linger=True,
            )
        except Unavailable as failure:
            self.failure = failure

    async def _blaming_the_cause(self, search: Callable[[], Awaitable[Recall]]) -> Recall:
        """The breakers guard the embedder, so they hear of its errors and of no others."""
        try:
            found = await search()
        except Exception as error:
            # A newer host may reach its provider past our embedder, and then only the status tells.
            if isinstance(error, Faulted | Unavailable) or hasattr(error, "status_code"):
                raise
            log.warning("A recall failed", exc_info=error)
            reason = str(error) if isinstance(error, PlainError) else f"{type(error).__name__} in the recall"
            message = f"{self.scope}: {reason.rstrip('.')}. Agent Zero's console has the details."
            self._runtime.events.emit(Problem("recall_failing", self.scope, "Recall failed", message))
            raise Unavailable(Outcome.FAILED, reason) from error
        self._runtime.events.emit(Recovered("recall_failing", self.scope))
        return found

    def _ended(self, task: asyncio.Task[None]) -> None:
        with self._runtime.events.contained("recall"):
            if task.cancelled():
                self._cancelled()
            elif error := task.exception():
                self._report(Outcome.FAILED, f"an error in Memory Hardening ({type(error).__name__})")
                raise error
            elif self.failure:
                self._report(self.failure.outcome, str(self.failure))
            else:
                self._answered()

    def _cancelled(self) -> None:
        reason = self.watched.cancelled_because or "the turn was stopped"
        self._report(Outcome.TIMEOUT if self.watched.hit_cap else Outcome.CANCELLED, reason)
        if not self.watched.hit_cap:
            return
        if self._search_began is None:
            fault = Fault(FaultKind.TIMEOUT, "the store has not finished loading", LOAD_HINT)
        elif self._runtime.clock() - self._search_began < self.deadline:
            fault = Fault(
                FaultKind.TIMEOUT, reason, "Check the embedding model, or raise watchdog_hard_cap_sec."
            )
        else:
            return  # The deadline has already counted it.
        self._runtime.memory.record_failure(self.scope, self.settings, fault)

    def _answered(self) -> None:
        events, now = self._runtime.events, self._runtime.clock()
        if self.reported:
            events.emit(Counted("telemetry.counters", "recall_late"))
            took = now - self.started_at
            self._show(f"Memory search answered after {took:.1f} s, too late to be used")
        else:
            if self.log_item.heading == self._first_heading:
                self.log_item.update(heading="Memory search ended with nothing to search for")
            self._report(Outcome.OK if self.found and self.found.blocks else Outcome.EMPTY, "")
        if (searched := now - (self._search_began or now)) > self.deadline and not self._is_drilled:
            message = (
                f"{self.scope}: recall works, but took {searched:.1f} s and a turn waits "
                f"{self.deadline:g} s. Raise {self._deadline_setting} above that, or use a faster model."
            )
            events.emit(Problem("recall_slow", "", "Recall is too slow", message, passing=True))

    def _show(self, heading: str) -> None:
        self._heading, line = heading, self._fallback + heading
        self.log_item.update(heading=line, content=line)  # The host cuts a heading at 120 characters.

    def _report(self, outcome: Outcome, detail: str) -> None:
        if outcome not in SUCCESSES:
            # A search that timed out and was later cancelled still timed out, as far as the turn knew.
            heading = _HEADINGS[self.reported if outcome is Outcome.CANCELLED and self.reported else outcome]
            self._show(f"{heading}: {detail}")
        if not self.reported:
            self.reported, self.detail = outcome, detail
            self.seconds = seconds = self._runtime.clock() - self.started_at
            self._runtime.events.emit(RecallEnded("native", self.scope, outcome, seconds, detail))


def deadline_setting(memory_settings: dict[str, Any]) -> str:
    """The setting that says how long a turn waits."""
    uses_utility = any(memory_settings.get(f"memory_recall_{step}") for step in ("query_prep", "post_filter"))
    return "watchdog_await_cap_sec" if uses_utility else "recall_deadline_sec"
