"""Takes one outbox item one step further: sends it, or asks how its operation is going."""

from collections.abc import Callable
from dataclasses import dataclass
from uuid import uuid4

from ...core.events import EventStream, Problem
from ...core.outcomes import FaultKind
from ...guards.faults import safe_reason
from ..api.client import Client, Server
from ..api.faults import HindsightError
from ..events import Activity
from ..workspace import Workspace
from .queue import Entry, Outbox
from .repos import Repositories

MOST_FAILURES = 10
LONGEST_RETRY_WAIT = 3600.0
SHORTEST_POLL, LONGEST_POLL = 0.25, 300.0
LONGEST_FIRST_POLL = 3.0


@dataclass
class Delivery:
    outbox: Outbox
    client: Client
    repositories: Repositories
    events: EventStream
    now: Callable[[], float]

    async def advance(self, entry: Entry, server: Server, workspace: Workspace) -> None:
        """Raises when the server is at fault. A fault of the item alone holds back only the item."""
        limit = workspace.settings.hindsight_retain_timeout_seconds
        try:
            if entry.state == "sent":
                await self._follow(entry, server, workspace, limit)
            else:
                await self._send(entry, server, workspace, limit)
        except HindsightError as error:
            if error.fault.kind is FaultKind.OVERLOADED or self.client.pause_left(server):
                raise
            await self.client.check(server, limit)
            self._failed(entry, str(error), for_good=error.fault.blames_input)

    async def _send(self, entry: Entry, server: Server, workspace: Workspace, limit: float) -> None:
        document = entry.item.document
        if entry.item.kind == "handoff" and await self._is_outdated(entry, server, limit):
            self.outbox.stored(entry)
            return
        if entry.item.tag_repos:
            repositories = await self.repositories.tags(workspace, document["content"])
            document = document | {"tags": [*document["tags"], *repositories]}
        if self.outbox.get(entry.id) != entry:  # Dropped or moved while we waited.
            return
        await self.client.retain(server, entry.target.bank, [document], entry.operation_id, limit)
        # It will wait about as long as those before it, and asking sooner only slows a busy server.
        wait = min(max(0.75 * self.outbox.longest_wait(entry.target), SHORTEST_POLL), LONGEST_FIRST_POLL)
        self.outbox.update(entry, state="sent", sent_at=self.now(), wait=wait)

    async def _is_outdated(self, entry: Entry, server: Server, limit: float) -> bool:
        """A chat's handoffs share one document, in which the server keeps whichever it gets last."""
        document = entry.item.document
        name, revision = document["document_id"], int(document["metadata"].get("revision", 0))
        if self.outbox.newest_revision(entry.target, name) > revision:
            return True
        held = await self.client.revision(server, entry.target.bank, name, limit)
        return held.isdecimal() and int(held) > revision

    async def _follow(self, entry: Entry, server: Server, workspace: Workspace, limit: float) -> None:
        operation = await self.client.operation(server, entry.target.bank, entry.operation_id, limit)
        reason = safe_reason(workspace.clean(operation.error), [entry.item.document["content"]])
        if operation.status == "completed":
            self.outbox.stored(entry)
            self._report(entry, "stored")
        elif operation.status == "not_found":
            self._failed(entry, "the server has no record of the operation that it accepted")
        elif operation.status in ("failed", "cancelled"):
            # The server ignores the id of an operation that has ended. The document's id stays the same.
            reason = f"the operation {operation.status} on the server: {reason}".removesuffix(": ")
            self._failed(entry, reason, for_good=operation.status == "cancelled", operation_id=str(uuid4()))
        else:
            wait = min(max((self.now() - entry.sent_at) / 2, SHORTEST_POLL), LONGEST_POLL)
            self.outbox.update(entry, reason=reason or entry.reason, wait=wait)

    def _failed(self, entry: Entry, reason: str, *, for_good: bool = False, **columns: object) -> None:
        failures = entry.failures + 1
        parked = for_good or failures >= MOST_FAILURES
        wait = min(3.0**entry.failures, LONGEST_RETRY_WAIT)
        state = "parked" if parked else "queued"
        self.outbox.update(entry, wait=wait, state=state, failures=failures, reason=reason, **columns)
        self._report(entry, "parked" if parked else "retrying", reason)
        # One lost reply is no news; a second failure, or one that the server itself reports, is.
        if not parked and (columns or failures > 1):
            message = f"{entry.target.bank}: {reason.rstrip('.')}. The item is kept and will be sent again."
            title = "A Hindsight retain failed"
            self.events.emit(Problem("hindsight_retain_failed", entry.target.bank, title, message))

    def _report(self, entry: Entry, outcome: str, detail: str = "") -> None:
        seconds, chars = self.now() - entry.queued_at, len(entry.item.document["content"])
        bank, chat = entry.target.bank, entry.item.chat
        self.events.emit(Activity("retain", outcome, bank, chat, seconds, 1, chars, 0, detail, (entry.id,)))
