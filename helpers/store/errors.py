"""What a store can refuse, in words for the user."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.outcomes import PlainError


class StoreError(PlainError):
    """The store did not do what was asked, and is as it was before."""


class InvalidMemory(StoreError):
    """The input is malformed or past a limit."""


class StoreBusy(StoreError):
    """Another process owns the store."""


class NewerFormat(StoreError):
    """A later release of the plugin wrote the ledger."""


class StoreRetired(StoreError):
    """The plugin was switched off and has handed the store back."""


class Overtaken(StoreError):
    """The session ended, or someone else changed the store's files, during background work."""


class DiskFault(StoreError):
    """The disk refused a read or a write. That says nothing about the state of the files."""


class Damaged(StoreError):
    """A file was read, and what it holds is wrong."""


_DAMAGE_CODES = {
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_ERROR,
    sqlite3.SQLITE_CONSTRAINT,
    sqlite3.SQLITE_TOOBIG,
}


def is_damage(error: sqlite3.Error) -> bool:
    # Errors without a code come from the driver, such as a column that is not UTF-8.
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE_CODES


def damaged_ledger(store: str) -> Damaged:
    return Damaged(f"The ledger of memory store '{store}' is damaged. It is repaired at its next use.")


@contextmanager
def plain_errors(store: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        if isinstance(error, sqlite3.Error) and is_damage(error):
            raise damaged_ledger(store) from error
        reason = getattr(error, "strerror", None) or str(error)
        raise DiskFault(
            f"The disk refused memory store '{store}': {reason}. What was saved before is intact. "
            "Check that the disk has free space and that the folder can be written."
        ) from error
