"""Taking text out of the outbox for good: out of its items, the handoffs, and SQLite's log."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from ...core.sqlite import connect
from ...core.traces import Traces
from ..database import FILE_NAME

_TEXTS = ("content", "context")
_RECOGNISED_CHARS = 60
"""A handoff keeps only the start of a long line."""


def purge(folder: Path, traces: Traces) -> list[tuple[str, str]]:
    """From any thread or process. An item keeps the rest of its text; a handoff goes whole.

    Returns the bank and the document of each that the server has accepted, and does not list yet.
    """
    if not (folder / FILE_NAME).exists():
        return []
    with closing(connect(folder / FILE_NAME, writable=True, setup="PRAGMA secure_delete = ON")) as database:
        sent = []
        rows = database.execute("SELECT id, item, reason, state, json_extract(route, '$[1]') FROM items")
        for number, stored, reason, state, bank in rows.fetchall():
            item = json.loads(stored)
            document = item["document"]
            wiped = document | {key: traces.wiped(document[key]) for key in _TEXTS if document.get(key)}
            if wiped != document and state == "sent":
                sent.append((bank, document.get("document_id") or "the newest"))
            if wiped != document or traces.within(reason):  # A server's refusal can quote the text.
                row = json.dumps(item | {"document": wiped}, ensure_ascii=False), traces.wiped(reason)
                database.execute("UPDATE items SET item = ?, reason = ? WHERE id = ?", (*row, number))
        _drop_handoffs(database, lambda _, lines: any(map(traces.within, lines)))
        _empty_log(database)
    return sent


def after_drop(database: sqlite3.Connection, documents: Sequence[dict[str, str]]) -> None:
    """A handoff repeats its chat's turns, and would send what the user has just dropped."""
    names = {document.get("document_id") for document in documents}
    dropped = "\n".join(" ".join(document["content"].split()) for document in documents)

    def repeats(name: str, lines: list[str]) -> bool:
        return name in names or any(line[:_RECOGNISED_CHARS] in dropped for line in lines if " " in line)

    _drop_handoffs(database, repeats)
    _empty_log(database)


def _drop_handoffs(database: sqlite3.Connection, goes: Callable[[str, list[str]], bool]) -> None:
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'handoffs'").fetchall():
        return
    for name, requests, conclusion in database.execute(
        "SELECT id, requests, conclusion FROM handoffs"
    ).fetchall():
        if goes(name, [*json.loads(requests), conclusion]):
            with database:
                database.execute("DELETE FROM handoffs WHERE id = ?", (name,))
                database.execute(
                    "DELETE FROM items WHERE json_extract(item, '$.document.document_id') = ?", (name,)
                )


def _empty_log(database: sqlite3.Connection) -> None:
    database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
