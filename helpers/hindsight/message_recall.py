"""The recall for one user message: started early, waited for until its deadline, kept for later steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..core.events import RecallEnded, RecallStarted
from ..core.outcomes import Outcome, Unavailable
from .api.replies import Memory
from .backend import Hindsight, Parts
from .banks import named_target
from .events import Activity
from .loop import wait_for
from .recall.block import render, unknown
from .recall.query import asks_about_memory
from .workspace import Workspace


@dataclass(frozen=True)
class Ending:
    bank: str
    started_at: float
    seconds: float
    outcome: Outcome
    detail: str = ""
    memories: Sequence[Memory] = ()


class MessageRecall:
    def __init__(self, backend: Hindsight, workspace: Workspace, message: str, chat: str, agent: int) -> None:
        settings = workspace.settings
        self._backend, self._workspace, self._message, self._chat = backend, workspace, message, chat
        self._deadline = settings.hindsight_recall_deadline_ms / 1000
        if asks_about_memory(message):
            self._deadline = max(self._deadline, settings.hindsight_recall_force_deadline_ms / 1000)
        self._is_subordinate = agent > 0
        self.target = named_target(workspace)
        self._bank = self.target.bank
        self._started = backend.clock()
        self._waited = self._reported = False
        self.shown: Ending | None = None
        """How the turn saw the recall end, and the memories that are in its prompt now."""
        backend.events.emit(RecallStarted("hindsight", self._bank, f"A{agent}"))
        self._future = backend.submit(self._ask)

    @property
    def memories(self) -> Sequence[Memory]:
        answer = self._answer()
        return answer.memories if answer else []

    async def block(self, known: str, taken: int = 0) -> str:
        """For this step's prompt. Only the first step waits. `known` is what native recall gave."""
        first, self._waited = not self._waited, True
        if first and not self._future.done():
            left = self._started + self._deadline - self._backend.clock()
            await wait_for(self._future, left)
        settings, answer = self._workspace.settings, self._answer()
        fresh = unknown(answer.memories, known)[: settings.hindsight_max_memories] if answer else []
        block, count = render(
            fresh, settings.hindsight_inject_heading, settings.hindsight_max_block_chars - taken
        )
        if first:
            missed = self._ending(Outcome.TIMEOUT, f"no answer within {self._deadline:g} s")
            self.shown = answer or replace(missed, seconds=self._deadline)
            self._ended(self.shown)
            self._report(self.shown.outcome, self.shown, count, block)
        elif answer and not self._reported and count:
            self._report("late", answer, count, block)
        self._reported = bool(answer)
        self.shown = self.shown and replace(self.shown, memories=fresh[:count])
        return block

    def cancel(self) -> None:
        """A newer message has made this one moot. Hanging up also stops the server's search."""
        self._future.cancel()

    async def _ask(self, parts: Parts) -> Ending:
        backend, workspace = self._backend, self._workspace
        recall = parts.recaller.for_message(
            workspace, self._message, self._deadline, charge=self._is_subordinate
        )
        watched = backend.watchdog.start(recall, workspace.settings, chat=self._chat, iteration=0)
        self._bank = parts.banks.target(workspace).bank
        try:
            memories = await watched.task
        except Unavailable as refusal:
            return self._ending(refusal.outcome, str(refusal))
        self._bank = parts.banks.target(workspace).bank
        return self._ending(Outcome.OK if memories else Outcome.EMPTY, memories=memories)

    def _answer(self) -> Ending | None:
        if not self._future.done():
            return None
        if self._future.cancelled():
            return self._ending(Outcome.CANCELLED)
        if error := self._future.exception():
            return self._ending(Outcome.FAILED, f"{type(error).__name__} in the plugin's own state")
        return self._future.result()

    def _ending(self, outcome: Outcome, detail: str = "", memories: Sequence[Memory] = ()) -> Ending:
        seconds = self._backend.clock() - self._started
        return Ending(self._bank, self._started, seconds, outcome, detail, memories)

    def _ended(self, answer: Ending) -> None:
        backend = self._backend
        backend.events.emit(
            RecallEnded("hindsight", self._bank, answer.outcome, answer.seconds, answer.detail)
        )
        if answer.outcome in (Outcome.OK, Outcome.EMPTY, Outcome.TIMEOUT):
            is_late = answer.outcome is Outcome.TIMEOUT and not backend.chain.drill
            backend.deadlines.note(self._bank, is_late, self._workspace.settings)

    def _report(self, outcome: str, answer: Ending, count: int, block: str) -> None:
        settings = self._workspace.settings
        action, sent = settings.hindsight_recall_method, settings.hindsight_recall_query_max_chars
        sizes = count, min(len(self._message), sent), len(block)
        self._backend.events.emit(
            Activity(action, outcome, self._bank, self._chat, answer.seconds, *sizes, answer.detail)
        )
