"""Opening a SQLite file, on a disk with shared memory or without.

SQLite keeps the index of a write-ahead log in a mapped file, which mergerfs, 9p and the like refuse. There
the writer keeps that index in its own RAM. The files and the syncs are the same, but other processes are
locked out, so they read a copy.
"""

import shutil
import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

_FIRST_READ = "PRAGMA schema_version"
_INDEX_IN_RAM = "mode=rw&vfs=unix-excl"
_NO_SHARED_MEMORY = (sqlite3.SQLITE_IOERR_SHMMAP, sqlite3.SQLITE_IOERR_SHMOPEN)
_LOG_HEADER_BYTES = 32
_BUSY_SECONDS = 2
_COPY_SECONDS = 30


def connect(path: Path, *, writable: bool, setup: str = "") -> sqlite3.Connection:
    """Opens a file that exists, in autocommit, for any thread. `setup` is a writer's first SQL.

    A reader changes no data, and may be in the writer's process or in another. It meets damage at its first
    query, not here.
    """
    if not writable:
        return _reader(path)
    script = f"{setup};{_FIRST_READ}"
    try:
        return _open(path, "mode=rw", script)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode not in _NO_SHARED_MEMORY:
            raise
    database = _open(path, _INDEX_IN_RAM, script)
    with suppress(OSError):  # The first attempt left it, and nothing reads it.
        _beside(path, "shm").unlink()
    return database


def _open(path: Path, options: str, script: str = "", timeout: float = _BUSY_SECONDS) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?{options}"
    database = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False, timeout=timeout)
    try:
        database.executescript(script)
    except BaseException:
        database.close()
        raise
    return database


def _reader(path: Path) -> sqlite3.Connection:
    # With no log beside it nobody is writing, and a reader need not create files to find that out.
    if not _beside(path, "wal").exists():
        return _open(path, "immutable=1")
    # A writer without shared memory holds its lock for good, so waiting for it is of no use.
    timeout = _BUSY_SECONDS if _beside(path, "shm").exists() else 0
    try:
        _open(path, "mode=ro", _FIRST_READ, timeout).close()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode in (*_NO_SHARED_MEMORY, sqlite3.SQLITE_BUSY):
            return _private_copy(path)
    return _open(path, "mode=ro")


def _private_copy(path: Path) -> sqlite3.Connection:
    """Its files lose their names once they are open, so they go with the connection."""
    with TemporaryDirectory(prefix="memory-hardening-") as scratch:
        copy, deadline = Path(scratch, path.name), time.monotonic() + _COPY_SECONDS
        while not _copy_with_log(path, copy):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{path.name} is being written too fast to be copied")
        database = _open(copy, _INDEX_IN_RAM, "PRAGMA query_only=ON")
        with suppress(sqlite3.DatabaseError):
            database.execute(_FIRST_READ).fetchall()
        return database


def _copy_with_log(path: Path, copy: Path) -> bool:
    """Whether the copy is of one moment.

    A writer changes only those pages of the file that its log holds, until it starts the log afresh, under a
    new header.
    """
    header, written = _log_header(path), path.stat().st_mtime_ns
    shutil.copyfile(path, copy)
    try:
        shutil.copyfile(_beside(path, "wal"), _beside(copy, "wal"))
    except FileNotFoundError:
        _beside(copy, "wal").unlink(missing_ok=True)
    return _log_header(path) == header and (bool(header) or path.stat().st_mtime_ns == written)


def _log_header(path: Path) -> bytes | None:
    with suppress(FileNotFoundError), _beside(path, "wal").open("rb", buffering=0) as log:
        return log.read(_LOG_HEADER_BYTES)
    return None


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.name}-{suffix}")
