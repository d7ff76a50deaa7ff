"""The files of one store, and writes that survive a kill."""

import errno
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from filelock import BaseFileLock, FileLock, Timeout

from .errors import StoreBusy

INDEX = "index.faiss"
PICKLE = "index.pkl"
CHECKSUM = "index.faiss.sha256"
MODEL = "embedding.json"
MANIFEST = "knowledge_import.json"
STOCK_FILES = (INDEX, PICKLE, CHECKSUM, MODEL)
HOSTS_DATABASE = "memory.sqlite3"  # Newer hosts keep this in place of the four.
HOME = ".hardening"
# These mean something only beside the very ledger that they were written for.
TRANSIENT_FILES = ("ledger.db-wal", "ledger.db-shm", "head", "lock")
# After each piece the hashing thread queues for the interpreter, so `file_digest`'s small ones slow a load.
_HASHED_AT_ONCE = 1 << 20
_TRIAL_BYTES = 1 << 20
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS)

Stamp = tuple[int, int, int] | None


class Folder:
    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.path = path
        self.home = path / HOME
        self.ledger = self.home / "ledger.db"
        self.wal = self.home / "ledger.db-wal"
        self.shm = self.home / "ledger.db-shm"
        self.head = self.home / "head"
        self.used = self.home / "used"
        self.archived = self.home / "archived"
        self.upgraded = self.home / "upgraded"
        self.scratch = self.home / "scratch"
        self._stock_files = [path / name for name in STOCK_FILES]

    def own(self) -> BaseFileLock:
        """Become the one writer. The system drops the lock when the process ends."""
        self.home.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.home / "lock", timeout=0, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise StoreBusy(
                f"Memory store '{self.name}' is in use by another process, such as a running Agent Zero. "
                "It can be read but not changed from here until that process ends."
            ) from None
        except NotImplementedError:
            raise OSError(errno.ENOLCK, "the file system has no locks") from None
        return lock

    def is_free(self) -> bool:
        """Whether `own` would succeed. Creates the folder if needed."""
        try:
            self.own().release()
        except StoreBusy:
            return False
        return True

    def takes_writes(self) -> bool:
        """False for a disk that is full, read-only or failing."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with TemporaryFile(dir=self.path, buffering=0) as file:
                whole = file.write(bytes(_TRIAL_BYTES)) == _TRIAL_BYTES
                os.fsync(file.fileno())
        except OSError:
            return False
        return whole

    def prepare(self) -> None:
        """For the owner: drop what a killed process left half written."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)
        ignore = self.home / ".gitignore"
        if not ignore.exists():
            self.replace(ignore, b"*\n")

    def replace(self, target: Path, content: bytes) -> None:
        aside = self.scratch / target.name
        write_synced(aside, [content])
        aside.replace(target)

    def stamps(self) -> tuple[Stamp, ...]:
        return tuple(map(stamp, self._stock_files))

    def fingerprints(self) -> dict[str, str]:
        """The SHA-256 of each of the host's files that is there."""
        return {name: digest(self.path / name) for name in STOCK_FILES if stamp(self.path / name)}

    def contents(self) -> list[Path]:
        """The files that hold the store. Others, such as `behaviour.md`, are not ours to touch."""
        paths = [*(self.path / name for name in (*STOCK_FILES, MANIFEST)), self.ledger, self.wal]
        return [path for path in paths if stamp(path)]

    def begun(self) -> float | None:
        """When it was first prepared. A store that is deleted and made again has a later time."""
        found = stamp(self.home / ".gitignore")
        return found[2] / 1e9 if found else None

    def last_used(self) -> float | None:
        stamps = (stamp(path) for path in (self.used, self.path / INDEX, self.path / PICKLE))
        return max((found[2] / 1e9 for found in stamps if found), default=None)

    def mark_used(self, now: float) -> None:
        self.used.touch()
        os.utime(self.used, (now, now))


def stamp(path: Path) -> Stamp:
    """Inode, size and time of a file, or None when it is missing. Any other failure raises."""
    try:
        found = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


def digest(path: Path) -> str:
    found = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(_HASHED_AT_ONCE):
            found.update(piece)
    return found.hexdigest()


def write_synced(path: Path, chunks: Iterable[bytes]) -> str:
    """Returns the SHA-256 of what was written."""
    written = hashlib.sha256()
    with path.open("wb") as file:
        for chunk in chunks:
            file.write(chunk)
            written.update(chunk)
        file.flush()
        os.fsync(file.fileno())
    return written.hexdigest()


def sync(path: Path) -> bool:
    """Flush a file, or the names in a directory, to the disk. False where a directory cannot be."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED or not path.is_dir():
            raise
        return False
    finally:
        os.close(descriptor)
    return True


@contextmanager
def temporary(path: Path) -> Iterator[Path]:
    path.mkdir()
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)
