"""The SQLite file that holds every memory, its vector and its history. The caller serialises access."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from ...core.sqlite import connect
from ..errors import Damaged, NewerFormat
from ..records import Columns, Entry, to_bytes, to_text, well_formed_json
from .state import FORMAT, State

SCHEMA = (
    "CREATE TABLE state(json BLOB NOT NULL, crc INTEGER NOT NULL)",
    "CREATE TABLE changes(id INTEGER PRIMARY KEY, at REAL NOT NULL, cause TEXT NOT NULL, chat TEXT NOT NULL,"
    " note TEXT NOT NULL, added INTEGER NOT NULL, removed INTEGER NOT NULL, total INTEGER NOT NULL)",
    "CREATE TABLE versions(number INTEGER PRIMARY KEY, added INTEGER NOT NULL, removed INTEGER,"
    " replaced INTEGER, crc INTEGER NOT NULL, id BLOB NOT NULL, area BLOB NOT NULL, metadata BLOB NOT NULL,"
    " text BLOB NOT NULL)",
    "CREATE INDEX versions_added ON versions(added)",
    "CREATE INDEX versions_removed ON versions(removed) WHERE removed IS NOT NULL",
    "CREATE TABLE vectors0(version INTEGER PRIMARY KEY, crc INTEGER NOT NULL, data BLOB NOT NULL)",
    "CREATE TABLE vectors1(version INTEGER PRIMARY KEY, crc INTEGER NOT NULL, data BLOB NOT NULL)",
)
_FILE_START = b"SQLite format 3\0\x20\x00\x02\x02"  # 8 KiB pages, write-ahead log
_BATCH = 256
VERSION_COLUMNS = "v.number, v.added, v.removed, v.crc, v.id, v.area, v.metadata, v.text, x.crc, x.data"


@dataclass(frozen=True, slots=True)
class Reason:
    """When and why a change was made."""

    at: float
    cause: str
    chat: str = ""
    note: str = ""


class Version(NamedTuple):
    """One state of one memory, live from the change `added` until the change `removed`."""

    number: int
    added: int
    removed: int | None
    entry: Entry


def vector_crc(text: bytes, vector: bytes) -> int:
    """Covers the text too, so a vector cannot end up under another memory unnoticed."""
    return crc32(vector, crc32(text))


def columns_of(rows: Sequence[Sequence[Any]]) -> Columns:
    """Checks rows of `VERSION_COLUMNS`."""
    numbers, _, _, crcs, keys, areas, metadata, texts, vector_crcs, vectors = zip(*rows, strict=True)
    embedded = [vector is not None for vector in vectors]
    try:
        heads = map(crc32, map(b"\0".join, zip(keys, areas, metadata, strict=True)))
        found = map(vector_crc, compress(texts, embedded), compress(vectors, embedded))
        sound = tuple(map(crc32, texts, heads)) == crcs and [*found] == [*compress(vector_crcs, embedded)]
    except TypeError:
        sound = False
    if not sound:
        raise Damaged("a memory in the ledger does not match its checksum")
    keys, texts, metadata, areas = (tuple(map(to_text, column)) for column in (keys, texts, metadata, areas))
    return Columns(numbers, keys, texts, [*map(well_formed_json, metadata)], areas, vectors)


def version_of(row: Sequence[Any]) -> Version:
    _, *fields = columns_of([row])
    return Version(row[0], row[1], row[2], Entry._make(field[0] for field in fields))


def read_state(db: sqlite3.Connection) -> State:
    try:
        data, crc = db.execute("SELECT json, crc FROM state").fetchone()
        if crc32(data) == crc:
            return State.model_validate_json(data)
    except (TypeError, ValueError):
        pass
    raise Damaged("the ledger's state cannot be read")


def refuse_newer(db: sqlite3.Connection, store: str) -> None:
    (found,) = db.execute("PRAGMA user_version").fetchone()
    if found <= FORMAT:
        return
    ours = False
    with suppress(Damaged, sqlite3.OperationalError):  # A later format need not have our state.
        ours = read_state(db).format == FORMAT
    if ours:
        raise Damaged("the ledger's format number is altered")
    raise NewerFormat(
        f"Memory store '{store}' has a ledger of format {found}, and this release reads format {FORMAT}. "
        "It was left untouched. Update the Memory Hardening plugin to use it."
    )


class Ledger:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self.state = read_state(db)
        last = db.execute("SELECT id, at, total FROM changes ORDER BY id DESC LIMIT 1").fetchone()
        self.head: int
        self.total: int
        self._last_at: float
        self.head, self._last_at, self.total = last or (0, 0.0, 0)
        if not self.state.surrogates_checked:  # Stored with the next change of state.
            sound = self.state.saved.sound and not self._holds_surrogates()
            self.state = self.state.but(surrogates_checked=True, saved=self.state.saved.but(sound=sound))

    def _holds_surrogates(self) -> bool:
        """Whether a live memory has any. They stay in the file, and are mended at each read."""
        suspects = self._rows("v.removed IS NULL AND (instr(v.text, x'ED') OR instr(v.metadata, ?))", b"\\ud")
        return any([*map(to_bytes, version_of(row).entry.content)] != [row[7], row[6]] for row in suspects)

    @property
    def last_change(self) -> tuple[float, int]:
        """Its time comes first, because a ledger that was rebuilt counts from 1 again."""
        return self._last_at, self.head

    @classmethod
    def create(cls, path: Path | None, state: State) -> "Ledger":
        """An empty ledger to fill and move into place. Without a path it lives in memory."""
        db = sqlite3.connect(path or ":memory:", isolation_level=None, check_same_thread=False)
        try:
            for statement in ("PRAGMA page_size=8192", "PRAGMA journal_mode=OFF", "PRAGMA synchronous=OFF"):
                db.execute(statement)
            for statement in (*SCHEMA, f"PRAGMA user_version={FORMAT}"):
                db.execute(statement)
            data = state.model_dump_json().encode()
            db.execute("INSERT INTO state VALUES (?, ?)", (data, crc32(data)))
            return cls(db)
        except BaseException:
            db.close()
            raise

    @classmethod
    def open(cls, path: Path, store: str, *, writable: bool, thorough: bool) -> "Ledger":
        with path.open("rb") as file:
            start = file.read(len(_FILE_START))
        # SQLite would take an empty file for a new database, and delete the log beside it.
        if start[:16] != _FILE_START[:16]:
            raise Damaged("the ledger is not a database")
        db = connect(path, writable=False)
        try:
            refuse_newer(db, store)
            if writable:
                db.close()
                db = connect(path, writable=True)
                db.execute("PRAGMA synchronous=FULL")
                db.execute("PRAGMA journal_size_limit=16777216")
            else:
                db.execute("BEGIN")  # One view of a file that its owner may be writing.
            schema = {sql for (sql,) in db.execute("SELECT sql FROM sqlite_master")}
            if start != _FILE_START or not schema.issuperset(SCHEMA):
                raise Damaged("the ledger's layout is altered")
            if thorough and db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
                raise Damaged("the ledger fails SQLite's integrity check")
            return cls(db)
        except BaseException:
            db.close()
            raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        before = self.state, self.head, self._last_at, self.total
        self.db.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.db.execute("COMMIT")
        except BaseException:
            self.state, self.head, self._last_at, self.total = before
            self.db.rollback()
            raise

    def set_state(self, **changes: object) -> None:
        state = self.state.but(**changes)
        data = state.model_dump_json().encode()
        self.db.execute("UPDATE state SET json = ?, crc = ?", (data, crc32(data)))
        self.state = state

    def append(self, why: Reason, add: Sequence[Entry], remove: Sequence[tuple[int, bool]]) -> list[int]:
        """One change. `remove` holds (version, whether `add` replaces it). Returns the new versions."""
        # Restoring to a time needs times in order, also when the system clock is set back.
        self.head, self._last_at = self.head + 1, max(why.at, self._last_at)
        self.total += len(add) - len(remove)
        self.db.execute(
            "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (self.head, self._last_at, why.cause, why.chat, why.note, len(add), len(remove), self.total),
        )
        if remove:
            self.db.executemany(
                "UPDATE versions SET removed = ?, replaced = ? WHERE number = ?",
                ((self.head, replaced, number) for number, replaced in remove),
            )
        return [self._insert(entry) for entry in add]

    def _insert(self, entry: Entry) -> int:
        text = to_bytes(entry.text)
        fields = to_bytes(entry.id), to_bytes(entry.area), entry.metadata.encode()
        number = self.db.execute(
            "INSERT INTO versions VALUES (NULL, ?, NULL, NULL, ?, ?, ?, ?, ?)",
            (self.head, crc32(text, crc32(b"\0".join(fields))), *fields, text),
        ).lastrowid
        assert number is not None
        if entry.vector is not None:
            self.put_vector(self.state.vectors_table, number, entry.vector, text)
        return number

    def rewrite(self, version: int, entry: Entry) -> None:
        """Other content for a version that is no longer live. It loses its vector."""
        text = to_bytes(entry.text)
        fields = to_bytes(entry.id), to_bytes(entry.area), entry.metadata.encode()
        self.db.execute(
            "UPDATE versions SET crc = ?, id = ?, area = ?, metadata = ?, text = ? WHERE number = ?",
            (crc32(text, crc32(b"\0".join(fields))), *fields, text, version),
        )
        for table in ("vectors0", "vectors1"):
            self.db.execute(f"DELETE FROM {table} WHERE version = ?", (version,))

    def put_vector(self, table: str, version: int, vector: bytes, stored_text: bytes) -> None:
        row = (version, vector_crc(stored_text, vector), vector)
        self.db.execute(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?)", row)

    def stored_text(self, version: int) -> bytes:
        """As it is in the file, surrogates included."""
        row = self.db.execute(
            "SELECT CAST(text AS BLOB) FROM versions WHERE number = ?", (version,)
        ).fetchone()
        if row is None:
            raise Damaged("a memory is missing from the ledger")
        return bytes(row[0])

    def versions(self, where: str, *values: object) -> Iterator[Version]:
        """Checked versions, with their vectors. `where` is SQL of ours about the table `v`."""
        return map(version_of, self._rows(where, *values))

    def live(self) -> Iterator[Columns]:
        """The same for every live version, in batches short enough to hold up no other thread."""
        return map(columns_of, iter(partial(self._rows("v.removed IS NULL").fetchmany, _BATCH), []))

    def check_history(self, after: int) -> None:
        """Raises Damaged for an altered version that was removed after that change."""
        for rows in iter(partial(self._rows("v.removed > ?", after).fetchmany, _BATCH), []):
            columns_of(rows)

    def _rows(self, where: str, *values: object) -> sqlite3.Cursor:
        joined = f"versions v LEFT JOIN {self.state.vectors_table} x ON x.version = v.number"
        return self.db.execute(f"SELECT {VERSION_COLUMNS} FROM {joined} WHERE {where}", values)

    def touched_since(self, change: int) -> set[str]:
        rows = self.db.execute(
            "SELECT id FROM versions WHERE added > ?1 UNION ALL SELECT id FROM versions WHERE removed > ?1",
            (change,),
        )
        return {to_text(key) for (key,) in rows}

    def erase(self, versions: Iterable[int]) -> None:
        numbers = [(number,) for number in versions]
        self.db.executemany("DELETE FROM versions WHERE number = ?", numbers)
        for table in ("vectors0", "vectors1"):
            self.db.executemany(f"DELETE FROM {table} WHERE version = ?", numbers)

    def catch_up(self) -> bool:
        """Copy the write-ahead log into the main file, without waiting. False if a reader holds some back."""
        busy, frames, copied = self.db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        return not busy and frames == copied

    def fold_log(self) -> bool:
        """Move the write-ahead log into the main file. False while another process reads it."""
        return not self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
