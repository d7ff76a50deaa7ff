"""Copies a native store into a bank.

The store is the queue and the bank's own list of documents is the bookmark, so there is no state to lose or
to go stale, and a chat's turns never wait in the outbox behind ten thousand memories.
"""

import asyncio
import hashlib
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar
from uuid import uuid4

from ...core.outcomes import FaultKind, PlainError
from ...guards.faults import safe_reason
from ...store.records import Record
from ..api.client import Client
from ..api.faults import HindsightError, explain
from ..banks import Banks
from ..missions import Missions
from ..workspace import Workspace

T = TypeVar("T")
Document = dict[str, Any]
TAG = "source:native-memory"
BATCH_ITEMS, BATCH_CHARS = 25, 25_000
PARALLEL_BATCHES = 2
"""Batches that the server holds at a time, which leaves its workers free for chats."""
RETRY_WAITS = (1, 2, 4, 8, 15, 30)
MOST_FAILURES_IN_A_ROW = 10
MOST_LISTED_FAILURES = 20
LONGEST_OPERATION = 1800.0
RESUME = "Run the migration again to go on where it stopped."
_PASSING = (FaultKind.TIMEOUT, FaultKind.UNREACHABLE, FaultKind.OVERLOADED, FaultKind.SERVER)


@dataclass
class Progress:
    """`total` is `already` + `copied` + `failed` + `remaining`. A dry run leaves all new ones remaining."""

    bank: str = ""
    dry_run: bool = False
    total: int = 0
    already: int = 0
    copied: int = 0
    failed: int = 0
    remaining: int = 0
    skipped: int = 0
    """Empty memories, and parts of imported knowledge files. They are not in `total`."""
    failures: dict[str, str] = field(default_factory=dict)
    """The reason for each of the first that failed, by the memory's id."""


@dataclass(frozen=True)
class Plan:
    documents: list[Document]
    skipped: int


def plan(records: Iterable[Record], workspace: Workspace, *, knowledge: bool = False) -> Plan:
    """Redacts every memory, so it blocks."""
    documents, skipped = [], 0
    for record in records:
        wanted = knowledge or not record.metadata.get("knowledge_source")
        if wanted and (content := workspace.clean(record.text).strip()):
            documents.append(_document(record, content, workspace))
        else:
            skipped += 1
    return Plan(documents, skipped)


def _document(record: Record, content: str, workspace: Workspace) -> Document:
    settings, area = workspace.settings, str(record.metadata.get("area") or "main")[:100]
    tags = [*settings.hindsight_retain_tags, TAG, f"area:{area}"]
    if workspace.project and settings.hindsight_retain_project_tag:
        tags.append(f"project:{workspace.project}")
    dated = {}
    with suppress(ValueError, OverflowError):  # A memory without a usable date is still a memory.
        moment = datetime.fromisoformat(str(record.metadata.get("timestamp")))
        dated = {"timestamp": (moment if moment.tzinfo else moment.astimezone()).isoformat()}
        tags.append(f"date:{moment.date()}")
    return {
        "content": content,
        "context": "A memory that Agent Zero had kept in its own store",
        "document_id": f"a0-memory-{_digest(record.id)}",
        "tags": list(dict.fromkeys(map(workspace.clean, tags))),
        "metadata": {
            "source": "agent-zero",
            "kind": "migration",
            "memory_id": workspace.clean(record.id),
            "revision": _digest(content),
        },
        "observation_scopes": "shared",
        **dated,
    }


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


@dataclass
class Migration:
    client: Client
    banks: Banks
    missions: Missions
    workspace: Workspace
    progress: Progress
    on_progress: Callable[[Progress], object] = lambda _: None
    _failures_in_a_row: int = 0

    async def run(self, planned: Plan) -> None:
        """Into `progress.bank`, or if that is empty the workspace's own. Raises `PlainError` to stop."""
        try:
            await self._run(planned)
        except HindsightError as error:
            raise PlainError(f"{explain(error.fault)} {RESUME}") from None

    async def _run(self, planned: Plan) -> None:
        workspace, progress, server = self.workspace, self.progress, self.workspace.server
        if own := not progress.bank:
            progress.bank = (await self.banks.settle(self.banks.target(workspace), server, workspace)).bank
        held = await self.client.revisions(server, progress.bank, [TAG], self._limit)
        new = [d for d in planned.documents if held.get(d["document_id"]) != d["metadata"]["revision"]]
        progress.total, progress.skipped = len(planned.documents), planned.skipped
        progress.already, progress.remaining = progress.total - len(new), len(new)
        self.on_progress(progress)
        if progress.dry_run or not new:
            return
        if own:
            await self.missions.apply(server, progress.bank, workspace.settings)
        batches = deque(_batches(new))
        tasks = [asyncio.create_task(self._send_each(batches)) for _ in range(PARALLEL_BATCHES)]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    @property
    def _limit(self) -> float:
        return float(self.workspace.settings.hindsight_retain_timeout_seconds)

    async def _send_each(self, batches: deque[list[Document]]) -> None:
        progress = self.progress
        while batches:
            reason = await self._store(batch := batches.popleft())
            if reason and len(batch) > 1:  # Alone, a bad memory holds back no other.
                batches.extendleft([document] for document in batch)
                continue
            progress.remaining -= len(batch)
            self._failures_in_a_row = self._failures_in_a_row + 1 if reason else 0
            if not reason:
                progress.copied += len(batch)
            else:
                progress.failed += 1
                if len(progress.failures) < MOST_LISTED_FAILURES:
                    progress.failures[batch[0]["metadata"]["memory_id"]] = reason
            self.on_progress(progress)
            if self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
                raise PlainError(f"The server stores nothing: {reason.rstrip('.')}. {RESUME}")

    async def _store(self, batch: list[Document]) -> str:
        """Why the server did not store the batch; empty if it did."""
        client, server, bank, name = self.client, self.workspace.server, self.progress.bank, str(uuid4())
        try:
            await self._patiently(lambda: client.retain(server, bank, batch, name, self._limit))
        except HindsightError as error:
            if error.fault.blames_input:
                return str(error)
            raise
        waited = 0.0
        while waited < LONGEST_OPERATION:
            await asyncio.sleep(pause := min(0.1 + waited / 4, 5))
            waited += pause
            operation = await self._patiently(lambda: client.operation(server, bank, name, self._limit))
            if operation.status == "completed":
                return ""
            if operation.status in ("failed", "cancelled", "not_found"):
                headline = self.workspace.clean(operation.error)
                return safe_reason(headline, [d["content"] for d in batch]) or operation.status
        raise PlainError(f"The server has not stored a batch in half an hour. Check its worker. {RESUME}")

    async def _patiently(self, call: Callable[[], Awaitable[T]]) -> T:
        for wait in RETRY_WAITS:
            try:
                return await call()
            except HindsightError as error:
                if error.fault.kind not in _PASSING:
                    raise
            await asyncio.sleep(max(wait, self.client.pause_left(self.workspace.server)))
        return await call()


def _batches(documents: list[Document]) -> Iterator[list[Document]]:
    batch: list[Document] = []
    chars = 0
    for document in documents:
        if batch and (len(batch) == BATCH_ITEMS or chars + len(document["content"]) > BATCH_CHARS):
            yield batch
            batch, chars = [], 0
        batch.append(document)
        chars += len(document["content"])
    yield batch
