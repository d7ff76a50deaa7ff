"""Keeps the list of forgotten memories in the host: notes what is deleted, and what the user says again."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from ...core.origin import origin
from ...core.outcomes import PlainError
from ...runtime import Runtime
from ...store.protocol import WriteRequest
from ...store.records import Record
from ...write.forgotten import FILE_NAME, Forgotten
from ...write.jobs import Job
from .. import a0
from . import consolidation

LANE = "forgotten"


class Withheld(PlainError):
    """A job's write would bring back what was forgotten."""


class Forgetting:
    def __init__(self, runtime: Runtime) -> None:
        self._bulkhead, self._events = runtime.bulkhead, runtime.events
        self.forgotten = Forgotten(runtime.data_dir / FILE_NAME, runtime.events)

    async def note(self, store: str, records: Sequence[Record]) -> None:
        """Before they are deleted, so that no job's write falls between the two."""
        if records and not ((cause := origin.get()) and cause.cause == "knowledge"):
            memories = [(record.id, record.text) for record in records]
            await self._bulkhead.run(LANE, "", partial(self.forgotten.note, store, memories))

    def hear(self, chat: str, content: object) -> None:
        """`content` is entering the chat's history."""
        said = isinstance(content, dict) and (content.get("user_message") or content.get("user_intervention"))
        if said and not self.forgotten.is_empty:
            self._bulkhead.submit(LANE, "", partial(self._hear, chat, str(said), time.time()))

    def _hear(self, chat: str, message: str, at: float) -> None:
        with self._events.contained(LANE):
            self.forgotten.hear(chat, message, at)

    async def check_for(self, job: Job, request: WriteRequest, store: str) -> Callable[[], None]:
        """A check that raises Withheld. It works from RAM, so it can run again just before the commit."""
        if not (forgotten := self.forgotten).is_open:
            await self._bulkhead.run(LANE, "", forgotten.open)
        began = getattr(a0.contexts().get(job.chat), "created_at", None)
        source = store, job.chat, began.timestamp() if began else 0.0, job.history_read
        texts = {record.text for record in request.add}
        merged = consolidation.shown_ids() if texts != {job.fact} else []

        def check() -> None:
            facts = filter(None, {*texts, job.fact})
            if forgotten.took(merged, job.created_at) or any(forgotten.covers(one, *source) for one in facts):
                raise Withheld("it was forgotten")

        return check
