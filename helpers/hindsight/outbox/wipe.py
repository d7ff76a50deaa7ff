"""Taking text out of the outbox for good: out of its items, the handoffs, and SQLite's log."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from ...core.sqlite import connect
from ...core.traces import Traces
from ..database import FILE_NAME

_RECOGNISED_CHARS = 60
"""A handoff keeps only the start of a long line."""


def purge(folder: Path, traces: Traces) -> None:
    """From any thread or process. An item keeps the rest of its text; a handoff goes whole."""
    if not (folder / FILE_NAME).exists():
        return
    with closing(connect(folder / FILE_NAME, writable=True, setup="PRAGMA secure_delete = ON")) as database:
        _drop_handoffs(database, lambda _, lines: any(map(traces.within, lines)))
        for number, stored in database.execute("SELECT id, item FROM items").fetchall():
            item = json.loads(stored)
            document = item["document"]
            wiped = {key: traces.wiped(document[key]) for key in ("content", "context") if document.get(key)}
            if document | wiped != document:
                changed = json.dumps(item | {"document": document | wiped}, ensure_ascii=False)
                with database:
                    database.execute("UPDATE items SET item = ? WHERE id = ?", (changed, number))
        _empty_log(database)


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
