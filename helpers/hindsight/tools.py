"""The agent's tools. Each returns the text for the model, or raises a `PlainError` that says why not."""

import asyncio
import sqlite3
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from ..core.features.hindsight import BUDGETS, FEWEST_TOKENS, TAG_MATCHES, FactType
from ..core.outcomes import Outcome, PlainError, Unavailable
from .api.replies import Memory
from .arguments import Arguments
from .backend import Hindsight, Parts
from .events import Activity
from .recall.block import render, unknown
from .recall.recaller import recall_request, reflect_request
from .retain.transcript import Line, split, written
from .workspace import Workspace

MOST_TOKENS = 8000
CHARS_PER_TOKEN = 6
LONGEST_NOTE = 200_000


def offered(workspace: Workspace, tool: str) -> bool:
    return workspace.mode in ("tools", "hybrid") and tool not in workspace.settings.hindsight_disabled_tools


async def call_tool(
    backend: Hindsight, workspace: Workspace, chat: str, tool: str, given: Mapping[str, object]
) -> str:
    async def work(parts: Parts) -> str:
        call = _Call(backend, parts, workspace, chat, Arguments(given))
        action = tool.removeprefix("hindsight_")
        try:
            return await {"recall": call.recall, "reflect": call.reflect, "retain": call.retain}[action]()
        except sqlite3.DatabaseError as error:
            raise PlainError(f"the outbox cannot be written ({error}). Check the disk under usr") from error
        except Unavailable as refusal:
            call.report(action, refusal.outcome, detail=str(refusal))
            raise

    return await backend.run(work)


class _Call:
    def __init__(
        self, backend: Hindsight, parts: Parts, workspace: Workspace, chat: str, arguments: Arguments
    ) -> None:
        self._backend, self._parts, self._workspace, self._chat = backend, parts, workspace, chat
        self._arguments, self._settings = arguments, workspace.settings
        self._started = backend.clock()
        self._target = parts.banks.target(workspace)
        bank, others = arguments.get("bank_id", self._target.bank), self._settings.hindsight_tool_banks
        if bank != self._target.bank:
            if bank not in others:
                allowed = ", ".join([self._target.bank, *others])
                raise PlainError(f"that bank is out of reach; leave `bank_id` out, or name one of: {allowed}")
            self._target = replace(self._target, bank=bank, provisional=False, borrowed=True)

    async def recall(self) -> str:
        request = self._request(recall_request(self._settings), "types")
        memories = await self._parts.recaller.recall(self._workspace, self._target, request)
        return self._shown("recall", request, unknown(memories, ""))

    async def reflect(self) -> str:
        request = self._request(reflect_request(self._settings), "fact_types")
        if with_facts := self._arguments.get("include_facts", False):
            request["include"] = {"facts": {}}
        reflection = await self._parts.recaller.reflect(self._workspace, self._target, request)
        facts = reflection.based_on.memories if with_facts and reflection.based_on else []
        evidence = [fact.model_copy(update={"text": f"Evidence: {fact.text}"}) for fact in unknown(facts, "")]
        return self._shown("reflect", request, [*unknown([Memory(text=reflection.text)], ""), *evidence])

    async def retain(self) -> str:
        arguments, workspace, retainer = self._arguments, self._workspace, self._parts.retainer
        if len(content := arguments.text("content")) > LONGEST_NOTE:
            raise PlainError(f"`content` is longer than {LONGEST_NOTE:,} characters")
        context = arguments.get("context", "A note that the assistant chose to keep")
        tags = arguments.get("tags", None, kind=list[str]) or None
        prefix = arguments.get("document_prefix", "")
        waits = not arguments.get("async_mode", self._settings.hindsight_retain_async)
        pieces = split(written(Line("", content), workspace), self._settings.hindsight_retain_context_chars)
        items = [
            retainer.item(workspace, "note", self._chat, p, context, tags=tags, prefix=prefix) for p in pieces
        ]
        if not items:
            raise PlainError("`content` holds nothing but recalled memory")
        ids = retainer.queue(self._target, items)
        if waits and await self._stored(ids):
            return f"Stored in {self._target.bank}."
        return f"Queued for {self._target.bank}. It is safe on disk and will be stored; do not send it again."

    def report(self, action: str, outcome: str, **figures: Any) -> None:
        seconds = self._backend.clock() - self._started
        self._backend.events.emit(
            Activity(action, outcome, self._target.bank, self._chat, seconds, **figures)
        )

    def _request(self, request: dict[str, Any], types: str) -> dict[str, Any]:
        arguments = self._arguments
        request["query"] = arguments.text("query")
        request["budget"] = arguments.get("budget", request["budget"], choices=BUDGETS)
        # Models mistake this for a count of results, and a handful of tokens would find nothing.
        tokens = arguments.get("max_tokens", request["max_tokens"])
        request["max_tokens"] = min(max(tokens, FEWEST_TOKENS), MOST_TOKENS)
        request[types] = arguments.several(types, get_args(FactType)) or request[types]
        match = arguments.get("tags_match", self._settings.hindsight_recall_tags_match, choices=TAG_MATCHES)
        if tags := arguments.get("tags", [], kind=list[str]) or request.get("tags"):
            request |= {"tags": list(map(self._workspace.clean, tags)), "tags_match": match}
        return request

    def _shown(self, action: str, request: Mapping[str, Any], memories: list[Memory]) -> str:
        budget = max(self._settings.hindsight_max_block_chars, request["max_tokens"] * CHARS_PER_TOKEN)
        block, count = render(memories, self._settings.hindsight_inject_heading, budget)
        sizes = {"items": count, "chars_sent": len(request["query"]), "chars_received": len(block)}
        self.report(action, Outcome.OK if count else Outcome.EMPTY, **sizes)
        return block or f"Nothing in {self._target.bank} matches."

    async def _stored(self, ids: list[int]) -> bool:
        limit = self._started + self._settings.hindsight_retain_timeout_seconds
        while entries := [entry for item_id in ids if (entry := self._parts.outbox.get(item_id))]:
            if parked := next((entry for entry in entries if entry.state == "parked"), None):
                raise PlainError(f"the server refused it, and it is parked in the outbox: {parked.reason}")
            if self._backend.clock() >= limit:
                return False
            await asyncio.sleep(0.1)
        return True
