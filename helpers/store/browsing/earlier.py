"""The history as an agent may read it: what was superseded keeps its text, and what was forgotten does not.

A version may be quoted if it is live, or if what took its place may be. So forgetting "Staging is in Dublin"
also withholds the "Staging is in Oslo" that it had replaced.
"""

from dataclasses import dataclass
from heapq import nlargest

from ..ledger.session import Session
from ..records import to_bytes, to_text
from ..store import Store
from ..words import telling_terms, words_of
from .likeness import stem

SAMPLE = 3
REVIEW = "review"
"""The cause of a change whose note is `kept <id>`."""
_BY_MODELS = ("memorize", "consolidation")
BY_AGENTS = ("tool", *_BY_MODELS)
_BATCH = 500
_LONGEST_LINE = 50
_MOST_HEIRS = 10


@dataclass(frozen=True, slots=True)
class Quoted:
    id: str
    text: str | None
    """None where it is withheld."""


@dataclass(frozen=True, slots=True)
class Told:
    """A change. It has no note, which can name another store."""

    id: int
    at: float
    cause: str
    chat: str
    added_count: int
    removed_count: int
    added: list[Quoted]
    removed: list[Quoted]


def changes(store: Store, limit: int, offset: int = 0) -> list[Told]:
    """The newest first."""
    with store._sessions.locked() as session:
        sql = "SELECT id FROM changes ORDER BY id DESC LIMIT ? OFFSET ?"
        return [_told(session, key) for (key,) in session.ledger.db.execute(sql, (limit, offset)).fetchall()]


def search(store: Store, query: str, limit: int, offset: int = 0) -> list[Told]:
    """The changes that took away a text with words of the query, or with that id. The best match first."""
    wanted, after = {*map(stem, telling_terms(query) or words_of(query))}, 0
    found: list[tuple[int, int, int]] = []
    while True:
        with store._sessions.locked() as session:  # A batch at a time, so that no write waits for long.
            index = session.index
            rows = session.ledger.db.execute(
                "SELECT number, removed, id, text FROM versions WHERE number > ? AND removed IS NOT NULL"
                " ORDER BY number LIMIT ?",
                (after, _BATCH),
            ).fetchall()
        if not rows:
            break
        after = rows[-1][0]
        for number, removed, key, text in rows:
            if (live := index.find(to_text(key))) and live.text == to_text(text):
                continue  # A pin, a date, or a deletion that was undone.
            shared = len(wanted.intersection(map(stem, words_of(to_text(text)))))
            if score := shared + (len(wanted) + 1) * (to_text(key) == query):
                found.append((score, removed, number))
    with store._sessions.locked() as session:
        best = nlargest(offset + limit, found)[offset:]
        held = "SELECT 1 FROM changes WHERE id = ?"
        return [
            _told(session, change, number)
            for _, change, number in best
            if session.ledger.db.execute(held, (change,)).fetchone()
        ]


def change_of(store: Store, key: str) -> int | None:
    """The last change that added, altered or removed this memory."""
    with store._sessions.locked() as session:
        sql = "SELECT max(coalesce(removed, added)) FROM versions WHERE id = ?"
        change: int | None = session.ledger.db.execute(sql, (to_bytes(key),)).fetchone()[0]
    return change


def _told(session: Session, change: int, only: int | None = None) -> Told:
    db = session.ledger.db
    row = db.execute("SELECT id, at, cause, chat, added, removed FROM changes WHERE id = ?", (change,))

    def sample(column: str, value: int) -> list[Quoted]:
        rows = db.execute(
            f"SELECT number, id, text FROM versions WHERE {column} = ? LIMIT ?", (value, SAMPLE)
        )
        return [
            Quoted(to_text(key), to_text(text) if _may_quote(session, number) else None)
            for number, key, text in rows.fetchall()
        ]

    removed = sample("number", only) if only else sample("removed", change)
    key, at, cause, chat, added_count, removed_count = row.fetchone()
    return Told(key, at, cause, chat, added_count, removed_count, sample("added", change), removed)


def _may_quote(session: Session, number: int) -> bool:
    """Follows every line of heirs. One that ends in a deletion, or cannot be followed, withholds the text."""
    waiting, seen = [number], {number}
    while waiting and len(seen) <= _LONGEST_LINE:
        if (heirs := _heirs(session, waiting.pop())) is None:
            return False
        waiting += heirs - seen
        seen |= heirs
    return not waiting


def _heirs(session: Session, number: int) -> set[int] | None:
    """The versions that took its place: none for a live one, and None for one that was taken back."""
    db, index = session.ledger.db, session.index
    key, text, change, replaced, cause, note, added = db.execute(
        "SELECT v.id, v.text, v.removed, v.replaced, c.cause, c.note, c.added"
        " FROM versions v LEFT JOIN changes c ON c.id = v.removed WHERE v.number = ?",
        (number,),
    ).fetchone()
    live = index.find(to_text(key))
    if live and live.text == to_text(text):
        return set()
    if cause in ("undo", "restore"):
        return None
    if live and replaced:
        return set()
    if replaced or cause == REVIEW:
        heir = key if replaced else to_bytes(note.removeprefix("kept "))
        rows = db.execute("SELECT max(number) FROM versions WHERE id = ?", (heir,))
        return {found for (found,) in rows if found and found != number} or None
    if cause in BY_AGENTS and 0 < added <= _MOST_HEIRS:
        # Fewer than were added means that one was purged.
        heirs = {found for (found,) in db.execute("SELECT number FROM versions WHERE added = ?", (change,))}
        return heirs if len(heirs) == added else None
    return set() if cause in _BY_MODELS and not added else None
