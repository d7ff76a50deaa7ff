"""Everything that Hindsight has not stored yet. Each change is one synced transaction.

An item is a `draft` while its turn may still grow, `queued` until the server accepts it, `sent` until the
server has stored it, and `parked` when only the user can help. A stored item is deleted.
"""

import json
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import asdict, astuple, dataclass, field
from typing import Any
from uuid import uuid4

from ...core.outcomes import PlainError
from ..banks import Target
from . import wipe

STATES = ("draft", "queued", "sent", "parked")
# On disk, an item's target is the column `route`.
_COLUMNS = "route, item, id, state, operation_id, queued_at, sent_at, failures, reason"
_CHOSEN = "id IN (SELECT value FROM json_each(?))"
_OF_BANK_AND_KIND = (
    "json_extract(route, '$[0]') = ?1 AND json_extract(route, '$[1]') = ?2"
    " AND (?3 IS NULL OR json_extract(item, '$.kind') = ?3)"
)


class OutboxFull(PlainError):
    pass


@dataclass(frozen=True)
class Item:
    kind: str
    chat: str
    document: dict[str, Any]
    """As the server takes it, and already redacted."""
    tag_repos: bool = False
    progress: dict[str, int] = field(default_factory=dict)
    """What the writer of a draft needs in order to go on with it."""


@dataclass(frozen=True)
class Entry:
    target: Target
    item: Item
    id: int
    state: str
    operation_id: str
    queued_at: float
    sent_at: float
    failures: int
    reason: str


@dataclass(frozen=True)
class Group:
    """The items of one state and target, with their earliest times and their most failures."""

    state: str
    target: Target
    items: int
    due_at: float
    oldest_at: float
    failures: int


class Outbox:
    def __init__(
        self, database: sqlite3.Connection, now: Callable[[], float], limit: Callable[[], int]
    ) -> None:
        """`now` gives epoch seconds, since due times outlive the process. `limit` gives bytes."""
        self._database = database
        self._now = now
        self.limit = limit
        database.create_function("new_id", 0, lambda: str(uuid4()))

    def add(
        self, target: Target, items: Sequence[Item], *, writer: str | None = None, hold: float = 0.0
    ) -> list[int]:
        """Queue `items` in place of `writer`'s draft. With `hold`, the last stays a draft for that long."""
        if self.size() >= self.limit():
            raise OutboxFull(f"the outbox has reached its limit of {self.limit() // 2**20} MB")
        now, ids = self._now(), []
        with self._database:
            self._database.execute("DELETE FROM items WHERE writer = ?", (writer,))
            for item in items:
                held = bool(hold) and item is items[-1]
                state, due, owner = ("draft", now + hold, writer) if held else ("queued", now, None)
                ids += self._database.execute(
                    "INSERT INTO items (route, state, operation_id, queued_at, due_at, writer, item)"
                    " VALUES (?, ?, new_id(), ?, ?, ?, ?) RETURNING id",
                    (_text(target), state, now, due, owner, json.dumps(asdict(item), ensure_ascii=False)),
                ).fetchone()
        return ids

    def draft(self, writer: str) -> Item | None:
        return next((entry.item for entry in self._select("writer = ?", writer)), None)

    def get(self, item_id: int) -> Entry | None:
        return next(iter(self._select("id = ?", item_id)), None)

    def page(self, state: str | None, after: int, count: int) -> list[Entry]:
        return self._select("id > ? AND state = coalesce(?, state) ORDER BY id LIMIT ?", after, state, count)

    def find(
        self, *, state: str | None = None, server: str | None = None, bank: str | None = None
    ) -> list[int]:
        return self._ids(
            "state = coalesce(?1, state) AND (?2 IS NULL OR json_extract(route, '$[0]') = ?2)"
            " AND (?3 IS NULL OR json_extract(route, '$[1]') = ?3)",
            *(state, server, bank),
        )

    def due(self, target: Target, state: str, count: int) -> list[int]:
        where = "state = ? AND route = ? AND due_at <= ? ORDER BY due_at, id LIMIT ?"
        return self._ids(where, state, _text(target), self._now(), max(0, count))

    def sent_since(self, target: Target, moment: float) -> int:
        return len(self._ids("state = 'sent' AND route = ? AND sent_at > ?", _text(target), moment))

    def longest_wait(self, target: Target) -> float:
        """Seconds since the server accepted the oldest item that it has not stored yet."""
        query = "SELECT coalesce(?1 - min(sent_at), 0) FROM items WHERE state = 'sent' AND route = ?2"
        return float(self._database.execute(query, (self._now(), _text(target))).fetchone()[0])

    def first(self, group: Group) -> Entry:
        where = "state = ? AND route = ? ORDER BY id LIMIT 1"
        return self._select(where, group.state, _text(group.target))[0]

    def groups(self) -> list[Group]:
        rows = self._database.execute(
            "SELECT state, route, count(*), min(due_at), min(queued_at), max(failures)"
            " FROM items GROUP BY state, route"
        )
        return [Group(state, _target(target), *figures) for state, target, *figures in rows]

    def size(self) -> int:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(self._database.execute(query).fetchone()[0])

    def release_drafts(self) -> None:
        """Queue the drafts that no later turn came to join."""
        self._change(
            "UPDATE items SET state = 'queued', writer = NULL WHERE state = 'draft' AND due_at <= ?",
            self._now(),
        )

    def release(self, writer: str) -> None:
        """Queue `writer`'s draft now."""
        self.retry(self._ids("writer = ?", writer))

    def count(self, target: Target, kind: str | None = None) -> dict[str, int]:
        """By state, of the items for the target's bank."""
        query = f"SELECT state, count(*) FROM items WHERE {_OF_BANK_AND_KIND} GROUP BY state"
        return dict(self._database.execute(query, (target.server, target.bank, kind)))

    def revisions(self, target: Target, kind: str) -> dict[str, str]:
        entries = self._select(_OF_BANK_AND_KIND, target.server, target.bank, kind)
        documents = (entry.item.document for entry in entries)
        return {document["document_id"]: document["metadata"]["revision"] for document in documents}

    def newest_revision(self, target: Target, document: str) -> int:
        """Of the document's items that are on their way."""
        query = (
            "SELECT max(CAST(json_extract(item, '$.document.metadata.revision') AS INTEGER)) FROM items"
            " WHERE state IN ('queued', 'sent') AND route = ?"
            " AND json_extract(item, '$.document.document_id') = ?"
        )
        return self._database.execute(query, (_text(target), document)).fetchone()[0] or 0

    def forget_backoff(self) -> None:
        self._change(
            "UPDATE items SET due_at = ?1 WHERE state IN ('queued', 'sent') AND due_at > ?1", self._now()
        )

    def update(self, entry: Entry, *, wait: float = 0.0, **columns: object) -> None:
        """Does nothing if the user has moved or dropped the item since `entry` was read."""
        columns["due_at"] = self._now() + wait
        changes = ", ".join(f"{name} = ?" for name in columns)
        where = "id = ? AND operation_id = ?"
        self._change(
            f"UPDATE items SET {changes} WHERE {where}", *columns.values(), entry.id, entry.operation_id
        )

    def stored(self, entry: Entry) -> None:
        self._change("DELETE FROM items WHERE id = ? AND operation_id = ?", entry.id, entry.operation_id)

    def settle(self, provisional: Target, final: Target) -> None:
        self._change("UPDATE items SET route = ? WHERE route = ?", _text(final), _text(provisional))

    def retry(self, ids: Sequence[int]) -> int:
        return self._change(
            f"UPDATE items SET state = 'queued', writer = NULL, failures = 0, due_at = ? WHERE {_CHOSEN}",
            *(self._now(), json.dumps(ids)),
        )

    def drop(self, ids: Sequence[int]) -> int:
        documents = [entry.item.document for entry in self._select(_CHOSEN, json.dumps(ids))]
        count = self._change(f"DELETE FROM items WHERE {_CHOSEN}", json.dumps(ids))
        wipe.after_drop(self._database, documents)
        return count

    def move(self, ids: Sequence[int], destination: Callable[[Target], Target]) -> int:
        """Each moved item gets a new operation id, because a server ties one to its first bank."""
        chosen, moved = json.dumps(ids), 0
        targets = self._database.execute(f"SELECT DISTINCT route FROM items WHERE {_CHOSEN}", (chosen,))
        moves = {old: _text(destination(_target(old))) for (old,) in targets.fetchall()}
        with self._database:
            for old, new in moves.items():
                if new != old:
                    moved += self._database.execute(
                        "UPDATE items SET route = ?, operation_id = new_id(), state = 'queued',"
                        " writer = NULL, failures = 0, reason = '', due_at = ?"
                        f" WHERE route = ? AND {_CHOSEN}",
                        (new, self._now(), old, chosen),
                    ).rowcount
        return moved

    def _change(self, statement: str, *values: object) -> int:
        with self._database:
            return self._database.execute(statement, values).rowcount

    def _ids(self, where: str, *values: object) -> list[int]:
        return [row[0] for row in self._database.execute(f"SELECT id FROM items WHERE {where}", values)]

    def _select(self, where: str, *values: object) -> list[Entry]:
        rows = self._database.execute(f"SELECT {_COLUMNS} FROM items WHERE {where}", values)
        return [Entry(_target(target), Item(**json.loads(item)), *rest) for target, item, *rest in rows]


def _text(target: Target) -> str:
    return json.dumps(astuple(target))


def _target(text: str) -> Target:
    return Target(*json.loads(text))
