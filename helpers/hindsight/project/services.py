"""What every part of project memory works with. It lives on the backend's loop."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

from ...core.outcomes import Outcome, PlainError, Unavailable
from ...guards.bulkhead import Bulkhead
from ..backend import Hindsight, Parts
from ..banks import Target
from ..events import Activity
from ..outbox.queue import Item
from ..workspace import Workspace
from .layout import Repository, find_repository, working_directory

T = TypeVar("T")
SHORTEST_POLL, LONGEST_POLL = 0.25, 5.0


@dataclass
class Summary:
    """What a piece of work has to report. With no `outcome` it is ok, or empty if there are no items."""

    items: int = 0
    chars: int = 0
    outcome: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Services:
    backend: Hindsight
    parts: Parts
    threads: Bulkhead

    async def blocking(self, work: Callable[[], T]) -> T:
        return await self.threads.run("project memory", "", work)

    async def repository(self, workspace: Workspace) -> Repository | None:
        return await self.blocking(lambda: find_repository(working_directory(workspace), workspace.host_root))

    async def reach(self, workspace: Workspace, *, waited_for: bool = True) -> Target:
        """The workspace's final target, or `Unavailable` while its breaker is open or the server is busy.

        Like the sender, we obey the breaker and never feed it: a quick listing says nothing about recall.
        """
        target, server = self.parts.banks.target(workspace), workspace.server
        if refusal := self.backend.guards.refusal(target, workspace.settings, waited_for=waited_for):
            raise refusal
        if self.parts.client.pause_left(server):
            raise Unavailable(Outcome.THROTTLED, "the server is overloaded, and asked for a pause")
        return await self.parts.banks.settle(target, server, workspace)

    @contextmanager
    def recorded(self, action: str, workspace: Workspace, chat: str) -> Iterator[Summary]:
        """Fails open: whatever happens inside becomes one `Activity`, and nothing is raised."""
        backend, summary, started = self.backend, Summary(), self.backend.clock()
        try:
            yield summary
        except (PlainError, OSError, sqlite3.DatabaseError) as error:
            summary.outcome = error.outcome if isinstance(error, Unavailable) else Outcome.FAILED
            summary.detail = workspace.clean(str(error))
        except Exception as error:
            backend.events.report(f"project memory: {action}", error)
            summary.outcome, summary.detail = Outcome.FAILED, f"{type(error).__name__} in the plugin"
        outcome = summary.outcome or (Outcome.OK if summary.items else Outcome.EMPTY)
        bank, seconds = self.parts.banks.target(workspace).bank, backend.clock() - started
        backend.events.emit(
            Activity(action, outcome, bank, chat, seconds, summary.items, 0, summary.chars, summary.detail)
        )

    def item(
        self,
        workspace: Workspace,
        kind: str,
        content: str,
        context: str,
        tags: Sequence[str],
        *,
        chat: str = "",
        revision: str = "",
        **fields: str,
    ) -> Item:
        """`content` must be clean. `tags` join the usual ones, and `fields` replace the document's."""
        item = self.parts.retainer.item(workspace, kind, chat, content, context, prefix=f"a0-{kind}")
        document = {**item.document, **fields}
        document["tags"] = list(dict.fromkeys([*document["tags"], *map(workspace.clean, tags)]))
        document["metadata"] |= {"revision": revision} if revision else {}
        return replace(item, document=document, tag_repos=False)

    async def held(self, workspace: Workspace, target: Target, kind: str, tags: list[str]) -> dict[str, str]:
        """The revision of each document that the bank has or that is on its way there, by its id."""
        # The outbox first: an item that leaves it in between is then in the listing.
        waiting = self.parts.outbox.revisions(target, kind)
        limit, cleaned = workspace.settings.hindsight_retain_timeout_seconds, [*map(workspace.clean, tags)]
        return await self.parts.client.revisions(workspace.server, target.bank, cleaned, limit) | waiting

    async def delivered(self, target: Target, kind: str) -> None:
        """Returns when each item of `kind` is stored or parked."""
        pause = SHORTEST_POLL
        while self.parts.outbox.count(target, kind).keys() - {"parked"}:
            await asyncio.sleep(pause)
            pause = min(pause * 1.2, LONGEST_POLL)
