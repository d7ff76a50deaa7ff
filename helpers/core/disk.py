"""Telling a disk that fails from a file that is damaged."""

import os
from contextlib import suppress
from pathlib import Path

PAGE = 4096
FEWEST_READS = 256


def require_readable(database: Path) -> None:
    """SQLite reports a read that failed as corruption. Plain reads raise the OSError that it hides.

    A small file is read many times over, to catch a disk that fails only now and then. The process must have
    no connection to `database`: closing a file drops SQLite's locks on it.
    """
    for path in (database, database.with_name(f"{database.name}-wal")):
        with suppress(FileNotFoundError, NotADirectoryError), path.open("rb", buffering=0) as file:
            pages = os.fstat(file.fileno()).st_size // PAGE + 1
            for number in range(max(pages, FEWEST_READS)):
                os.pread(file.fileno(), PAGE, number % pages * PAGE)
