"""Migration for a process that is not Agent Zero, which may be running beside it."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from ...core.events import EventStream
from ...core.outcomes import PlainError
from ...core.sqlite import connect
from ...store.records import Record
from ..api.client import Client
from ..banks import Banks
from ..database import FILE_NAME, Settled, open_database
from ..missions import Missions
from ..workspace import Workspace
from .migration import Migration, Progress, plan
from .shared_banks import rule_of, with_shared_bank


def migrate(
    records: Iterable[Record],
    workspace: Workspace,
    data_dir: Path,
    *,
    bank: str = "",
    dry_run: bool = False,
    knowledge: bool = False,
    on_progress: Callable[[Progress], object] = lambda _: None,
) -> Progress:
    """Blocks until the server has stored every memory. Raises `PlainError` when it cannot go on.

    `data_dir` is the plugin's, and is only read: it says which bank each project has settled on.
    """
    workspace = with_shared_bank(workspace)
    require_usable(workspace, bank)
    planned, progress = plan(records, workspace, knowledge=knowledge), Progress(bank, dry_run)

    async def run(database: sqlite3.Connection) -> None:
        client, events = Client(time.monotonic), EventStream()
        banks = Banks(client, Settled(database, "bank"), events)
        missions = Missions(client, Settled(database, "missions"), events)
        try:
            await Migration(client, banks, missions, workspace, progress, on_progress).run(planned)
        finally:
            await client.close()

    with TemporaryDirectory() as scratch, closing(open_database(Path(scratch), EventStream())) as database:
        _copy_settled(data_dir / FILE_NAME, database)
        asyncio.run(run(database))
    return progress


def require_usable(workspace: Workspace, bank: str) -> None:
    if not workspace.settings.hindsight_enabled:
        raise PlainError("Hindsight is off. Set hindsight_enabled and the server's address first.")
    if workspace.mode == "off" and not bank:
        raise PlainError(f"Hindsight's mode is off for this bank, chosen by {rule_of(workspace)}.")


def _copy_settled(source: Path, database: sqlite3.Connection) -> None:
    if not source.exists():
        return
    try:
        with closing(connect(source, writable=False)) as live, database:
            rows = live.execute("SELECT topic, server, name, value FROM settled")
            database.executemany("INSERT INTO settled (topic, server, name, value) VALUES (?, ?, ?, ?)", rows)
    except (OSError, sqlite3.Error) as error:
        raise PlainError(f"{source} cannot be read ({error}), so the project's bank is not known.") from None
