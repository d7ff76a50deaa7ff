"""Holds back the host's deletes and inserts, and commits them together."""

from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from ...core.outcomes import PlainError
from ...store.errors import StoreRetired
from .mend import has_ledger


@dataclass
class Staged:
    documents: list[Any] = field(default_factory=list)
    originals: dict[str, str] = field(default_factory=dict)
    """Id to the text that was judged replaceable."""


staged: ContextVar[Staged | None] = ContextVar("memory_hardening.staged", default=None)


async def replace(memory: Any, change: Staged) -> list[str]:
    """One transaction on a ledger. Elsewhere the insert comes first: a failure leaves both."""
    if not change.documents:
        raise PlainError("there is nothing to put in the originals' place")
    # An original that was edited meanwhile holds something that its replacement lacks.
    remove = [
        key
        for document in memory.db.get_by_ids(list(change.originals))
        if change.originals[key := document.metadata["id"]] == document.page_content
    ]

    async def add_and_remove(documents: list[Any], ids: list[str]) -> list[str]:
        try:
            await memory.db.areplace(documents, ids, list(remove))
        except StoreRetired:  # The plugin was switched off meanwhile, so stock gets the insert first.
            await memory.db.aadd_documents(documents, ids=ids)
        else:
            remove.clear()
        return ids

    writer = copy(memory)
    writer.about_to_remove = frozenset(remove)  # No duplicate may stand in for one of these.
    if has_ledger(memory.db):
        # The removals ride on the host's own insert, which makes the ids and passes the other patches.
        writer.db = copy(memory.db)
        writer.db.aadd_documents = add_and_remove
    ids: list[str] = await writer.insert_documents(change.documents)
    if remove:
        await memory.delete_documents_by_ids(remove)
    return ids
