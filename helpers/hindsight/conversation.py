"""One agent's side of one chat, as Hindsight sees it. Called from the host's loop, and never blocks it."""

import sqlite3
from concurrent.futures import Future

from ..core.outcomes import Outcome
from .backend import Hindsight, Parts
from .banks import named_target
from .database import unwritable
from .events import Activity
from .loop import wait_for
from .message_recall import Ending, MessageRecall
from .outbox.queue import OutboxFull
from .recall.block import statement
from .recall.query import deserves_recall
from .retain.transcript import Line, carries_memories, statements, without_reasoning
from .workspace import Workspace

LONGEST_DISK_WAIT = 1.0
MOST_RECALLED = 500


class Conversation:
    def __init__(self, backend: Hindsight, chat: str, agent: int) -> None:
        self.backend = backend
        self._chat, self._agent = chat, agent
        self._unsearched = ""
        self._recall: MessageRecall | None = None
        self._has_message = False
        self._answer: tuple[str | None, Future[None] | None] = None, None
        self._recalled: set[str] = set()

    def user_said(
        self, workspace: Workspace, message: str, *, interrupts: bool = False, speaker: str = "User"
    ) -> None:
        """`message` is empty when only an attachment was sent."""
        wanted = deserves_recall(message)
        if wanted or not interrupts:  # "Yes, go on" in the middle of a task leaves the task its memories.
            self._forget_recall()
            self._unsearched = message if wanted else ""
        self.resume()
        self._retain(workspace, Line(speaker, message))

    def resume(self) -> None:
        """The agent goes on with a request, perhaps one from before a failure or a restart."""
        self._has_message, self._answer = True, (None, None)

    def tool_returned(self, workspace: Workspace, tool: str, result: str) -> None:
        if carries_memories(tool, result):
            self._note_recalled(result)
        else:
            self._retain(workspace, Line(f"Tool {tool}", result, True, frozenset(self._recalled)))

    def assistant_said(self, workspace: Workspace, text: str) -> None:
        """A reply to the user that does not end the turn."""
        self._retain(workspace, self._own_line(text))

    def answering(self, workspace: Workspace, answer: str) -> None:
        """Begin the last write early: once native memorizing runs, each of its steps waits for the GIL."""
        self._answer = answer, self._retain(workspace, self._own_line(answer), ends_turn=True)

    async def answered(self, workspace: Workspace, answer: str) -> None:
        """Returns once the turn is on disk. A disk that hangs is not waited for."""
        if self._answer[0] != answer:
            self.answering(workspace, answer)
        written, self._answer = self._answer[1], (None, None)
        self._has_message, self._recalled = False, set()
        if written and not written.done():
            await wait_for(written, LONGEST_DISK_WAIT)

    def start_recall(self, workspace: Workspace) -> None:
        """At each step. Only the first after a message asks the server."""
        message, self._unsearched = self._unsearched, ""
        wanted = workspace.settings.hindsight_recall_enabled and workspace.mode in ("context", "hybrid")
        if not wanted or (self._recall and self._recall.target != named_target(workspace)):
            self._forget_recall()
        if wanted and message:
            self._recall = MessageRecall(self.backend, workspace, message, self._chat, self._agent)

    async def block(self, native: str, taken: int = 0) -> str:
        """What Hindsight adds to this step's prompt, given what it holds and the budget that is taken."""
        self._note_recalled(native)
        if not (recall := self._recall):
            return ""
        block = await recall.block(native, taken)
        self._note_recalled("\n".join([block, *map(statement, recall.memories)]))
        return block

    @property
    def shown(self) -> Ending | None:
        return self._recall.shown if self._recall else None

    def _own_line(self, text: str) -> Line:
        return Line("Assistant", without_reasoning(text), False, frozenset(self._recalled))

    def _forget_recall(self) -> None:
        if self._recall:
            self._recall.cancel()
        self._recall = None

    def _note_recalled(self, text: str) -> None:
        if len(self._recalled) < MOST_RECALLED:
            self._recalled |= statements(text[:100_000])

    def _retain(self, workspace: Workspace, line: Line, *, ends_turn: bool = False) -> Future[None] | None:
        settings = workspace.settings
        needs_message = (
            settings.hindsight_retain_policy_enabled and settings.hindsight_retain_skip_if_no_user_message
        )
        if not settings.hindsight_retain_enabled or (needs_message and not self._has_message):
            return None

        def write(parts: Parts) -> None:
            parts.retainer.add_line(workspace, self._chat, self._agent, line, ends_turn=ends_turn)

        written = self.backend.backlog.add(write)
        written.add_done_callback(lambda _: self._check(written, workspace, ends_turn))
        return written

    def _check(self, written: Future[None], workspace: Workspace, ends_turn: bool) -> None:
        events, detail = self.backend.events, ""
        with events.contained("hindsight retain"):
            try:
                written.result()
            except OutboxFull as error:
                detail = str(error)
            except (OSError, sqlite3.Error) as error:
                detail = "the outbox cannot be written, so the turn waits in RAM"
                events.emit(unwritable(error))
        if detail and ends_turn:
            events.emit(
                Activity("retain", Outcome.FAILED, named_target(workspace).bank, self._chat, detail=detail)
            )
