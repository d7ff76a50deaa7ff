"""One recall, from the host's call to its line in the chat log."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any

from ...core.events import Counted, Problem, RecallEnded, RecallStarted
from ...core.outcomes import Fault, FaultKind, Outcome, Unavailable
from ...core.settings import Settings
from ...native.loader import LOAD_HINT, StoreLoader
from ...native.work import RecallWork, current_work
from ...runtime import Runtime
from .. import a0
from .turn import PROMPT_KEYS, Turn, current_turn

LATEST = "_memory_hardening_latest_recall"
"""A key of `agent.data`. The host does not save those that start with an underscore."""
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

recall_scores: ContextVar[dict[str, float] | None] = ContextVar("memory_hardening.scores", default=None)


def note_scores(hits: Iterable[tuple[Any, float]]) -> None:
    """The host's recall drops the scores, and the dashboard shows them."""
    if (scores := recall_scores.get()) is not None:
        scores.update((document.page_content, float(score)) for document, score in hits)


class Attempt:
    """The search writes into `found`, never into the prompt: only the wait step decides what gets there."""

    def __init__(
        self, runtime: Runtime, agent: a0.Agent, turn: Turn, settings: Settings, log_item: Any
    ) -> None:
        self._runtime = runtime
        self._agent = agent
        self._turn = turn
        self.settings = settings
        self.log_item = log_item
        self._first_heading = log_item.heading
        self.iteration: int = agent.loop_data.iteration
        self.deadline = deadline_for(turn, settings)
        self.started_at = runtime.clock()
        self._search_began: float | None = None
        self.found: dict[str, Any] = {}
        self.scores: dict[str, float] = {}
        """By text, from searches that give them."""
        self.seconds = 0.0
        self.result: Any = None
        self.failure: Unavailable | None = None
        self.succeeded = False
        self.reported: Outcome | None = None
        self.detail = ""
        self._fallback = self._heading = ""
        self.noticed = False
        """The wait step has acted on what was reported."""

    def start(
        self, loader: StoreLoader, load: Future[None] | None, search: Callable[[], Awaitable[Any]]
    ) -> None:
        chat = self._agent.context.id
        self._agent.data[LATEST] = self
        self._runtime.events.emit(RecallStarted("native", self._turn.scope, f"{chat}:{self._agent.number}"))
        recall = self._run(loader, load, search)
        self.watched = self._runtime.watchdog.start(
            recall, self.settings, chat=chat, iteration=self.iteration
        )
        self.task = self.watched.task
        self.task.add_done_callback(self._ended)

    @property
    def is_current(self) -> bool:
        """Whether its message and store are still the ones that the agent is working on."""
        if current_turn(self._agent) is not self._turn:
            return False
        late = self._agent.loop_data.iteration != self.iteration
        return not late or a0.memory().get_agent_memory_subdir(self._agent) == self._turn.scope

    async def relay(self) -> Any:
        """What the host's own task awaits. Newer hosts put the result in the prompt themselves."""
        # The host gives up after 30 s. Only with our own hard cap in place may the search outlive that.
        await (asyncio.wait([self.task]) if self.settings.watchdog_enabled else self.task)
        skipped = self.reported in (Outcome.BREAKER_OPEN, Outcome.THROTTLED)
        if self.failure and not skipped and not self.settings.recall_wait_guard_enabled:
            raise self.failure
        if not self.is_current:
            return {}
        return self.result if self.succeeded else dict(self._turn.kept)

    def deliver(self) -> None:
        """Once it has ended: make what it found the turn's memories, unless the turn has moved on."""
        if not (self.task.done() and self.reported):
            return
        self._turn.attempt = None
        if self.succeeded and self.is_current:
            self._turn.kept, self._turn.recalled = self.found, True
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
        self, loader: StoreLoader, load: Future[None] | None, search: Callable[[], Awaitable[Any]]
    ) -> None:
        turn, settings, message = self._turn, self.settings, self._agent.loop_data.user_message
        work = RecallWork(
            turn.scope, settings, message=message, question=message.output_text() if message else ""
        )
        # This step's own copy. Asking the history again would have the host parse its model settings.
        work.history = getattr(self._agent.loop_data, "history_output", [])
        work.prepares_query = bool(turn.memory_settings.get("memory_recall_query_prep"))
        current_work.set(work)
        recall_scores.set(self.scores)
        # The rate limit may spare a repeat, but not the one recall that the turn cannot do without.
        charge = turn.recalled or not settings.recall_required
        try:
            if load:
                await loader.wait(turn.scope, settings, load, None)
            self._search_began, work.admitted = self._runtime.clock(), True
            run = self._runtime.memory.run
            self.result = await run(
                turn.scope, settings, search, deadline=self.deadline, charge=charge, linger=True
            )
        except Unavailable as failure:
            self.failure = failure
            return
        if isinstance(self.result, dict):
            self.found |= {
                key: text for key in PROMPT_KEYS if isinstance(text := self.result.get(key), str) and text
            }
        self.succeeded = True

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
        self._runtime.memory.record_failure(self._turn.scope, self.settings, fault)

    def _answered(self) -> None:
        events, now = self._runtime.events, self._runtime.clock()
        if self.reported:
            events.emit(Counted("telemetry.counters", "recall_late"))
            took = now - self.started_at
            self._show(f"Memory search answered after {took:.1f} s, too late to be used")
        else:
            if self.log_item.heading == self._first_heading:
                self.log_item.update(heading="Memory search ended with nothing to search for")
            self._report(Outcome.OK if self.found else Outcome.EMPTY, "")
        if (searched := now - (self._search_began or now)) > self.deadline:
            scope = self._turn.scope
            setting = "watchdog_await_cap_sec" if _uses_utility(self._turn) else "recall_deadline_sec"
            message = (
                f"{scope}: recall works, but took {searched:.1f} s and a turn waits {self.deadline:g} s. "
                f"Raise {setting} above that, or use a faster model."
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
            self._runtime.events.emit(RecallEnded("native", self._turn.scope, outcome, seconds, detail))


def deadline_for(turn: Turn, settings: Settings) -> float:
    return float(settings.watchdog_await_cap_sec if _uses_utility(turn) else settings.recall_deadline_sec)


def _uses_utility(turn: Turn) -> bool:
    return any(turn.memory_settings.get(f"memory_recall_{step}") for step in ("query_prep", "post_filter"))
