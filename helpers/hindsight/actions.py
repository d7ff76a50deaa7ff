"""What the user can do about Hindsight. Each action returns a JSON object or raises a `PlainError`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..core.outcomes import PlainError
from .api.client import path_part
from .api.faults import HindsightError, explain
from .arguments import Arguments
from .backend import Hindsight, Parts
from .banks import Target, named_target
from .outbox.queue import STATES, Entry
from .workspace import Workspace

ACTIONS = ("test", "list", "retry", "drop", "move", "choose_bank")
PREVIEW_CHARS = 200
LARGEST_ID = 2**62


async def act(
    backend: Hindsight, workspace: Workspace, action: str, given: Mapping[str, object]
) -> dict[str, Any]:
    async def work(parts: Parts) -> dict[str, Any]:
        try:
            return dict(await getattr(_Actions(backend, parts, workspace, Arguments(given)), action)())
        except HindsightError as error:
            raise PlainError(explain(error.fault)) from None

    return await backend.run(work)


class _Actions:
    def __init__(self, backend: Hindsight, parts: Parts, workspace: Workspace, arguments: Arguments) -> None:
        self._backend, self._parts, self._workspace, self._arguments = backend, parts, workspace, arguments

    def _chosen(self) -> list[int]:
        """The items that the request names. Naming none is an error, so that a slip cannot drop them all."""
        arguments = self._arguments
        ids = arguments.get("ids", None, kind=list[int])
        state = self._state()
        server = arguments.get("server", None, kind=str)
        bank = arguments.get("bank", None, kind=str)
        if ids is None and not (state or server or bank):
            raise PlainError("name the items by `ids`, `state`, `server` or `bank`")
        found = self._parts.outbox.find(state=state, server=server, bank=bank)
        return found if ids is None else sorted(set(found) & set(ids))

    def _state(self) -> str | None:
        return self._arguments.get("state", "", choices=STATES) or None

    def _changed(self, verb: str, count: int) -> dict[str, Any]:
        self._parts.sender.try_now()
        return {"message": f"{verb} {count} item{'' if count == 1 else 's'}.", "count": count}

    async def test(self) -> dict[str, Any]:
        server, client = self._workspace.server, self._parts.client
        limit, started = self._workspace.settings.hindsight_bank_config_timeout_seconds, self._backend.clock()
        version = await client.checked_version(server, limit)
        seconds, target = self._backend.clock() - started, self._parts.banks.target(self._workspace)
        path_part(target.bank)
        return {
            "message": f"Hindsight {version} answers at {server.url}.",
            "version": version,
            "seconds": seconds,
            "bank": target.bank,
            "bank_provisional": target.provisional,
        }

    async def list(self) -> dict[str, Any]:
        after = self._arguments.get("after", 0, 0, LARGEST_ID)
        limit = self._arguments.get("limit", 50, 1, 500)
        entries = self._parts.outbox.page(self._state(), after, limit + 1)
        following = entries[limit - 1].id if len(entries) > limit else None
        return {"items": [_described(entry) for entry in entries[:limit]], "next_after": following}

    async def retry(self) -> dict[str, Any]:
        count = self._parts.outbox.retry(self._chosen())
        self._backend.chain.let_through()
        return self._changed("Retrying", count)

    async def drop(self) -> dict[str, Any]:
        return self._changed("Dropped", self._parts.outbox.drop(self._chosen()))

    async def move(self) -> dict[str, Any]:
        """To the server that each item's own settings name now, so that the key always fits."""
        if bank := self._arguments.get("to_bank", ""):
            path_part(bank)

        def destination(old: Target) -> Target:
            own = self._parts.banks.target(self._backend.workspace_of(old.project, old.profile))
            wanted = bank or (old.bank if old.borrowed else own.bank)
            return own if wanted == own.bank else replace(own, bank=wanted, provisional=False, borrowed=True)

        return self._changed("Moved", self._parts.outbox.move(self._chosen(), destination))

    async def choose_bank(self) -> dict[str, Any]:
        target, bank = named_target(self._workspace), self._arguments.text("bank")
        if not target.provisional:
            raise PlainError("only a project under the bank scope project has a bank to choose")
        server, limit = self._workspace.server, self._workspace.settings.hindsight_bank_config_timeout_seconds
        if bank != target.bank and bank not in await self._parts.client.banks(server, bank, limit):
            raise PlainError(f"the server has no bank of that name; to start a new one, choose {target.bank}")
        self._parts.banks.choose(target, bank)
        self._parts.sender.try_now()
        return {"message": f"The project {target.project} uses {bank}."}


def _described(entry: Entry) -> dict[str, Any]:
    content = entry.item.document["content"]
    return {
        "id": entry.id,
        "state": entry.state,
        "kind": entry.item.kind,
        "server": entry.target.server,
        "bank": entry.target.bank,
        "project": entry.target.project,
        "chat": entry.item.chat,
        "queued_at": entry.queued_at,
        "failures": entry.failures,
        "reason": entry.reason,
        "chars": len(content),
        "preview": content[:PREVIEW_CHARS],
    }
