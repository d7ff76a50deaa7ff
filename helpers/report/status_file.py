"""The verdict on disk: for `doctor`, and so that news of a loss outlasts a restart."""

from pathlib import Path
from typing import Literal

import psutil
from pydantic import BaseModel, ValidationError

from ..store.folder import write_synced
from .verdict import Shown, Verdict

NAME = "status.json"
LASTING = (
    "store_lost",
    "store_refused",
    "hindsight_migration",
    "hindsight_outbox_damaged",
    "memorize_queue_full",
)
"""What is past and cannot be found out again. These stay until the user dismisses them."""


class SavedStatus(BaseModel):
    format: Literal[1] = 1
    pid: int = 0
    started_at: float = 0.0
    """Of that process, since a restarted container gives out the same ids again."""
    verdict: Verdict = "off"
    problems: list[Shown] = []

    @property
    def is_live(self) -> bool:
        try:
            return self.verdict != "off" and abs(psutil.Process(self.pid).create_time() - self.started_at) < 1
        except (psutil.Error, ValueError):
            return False

    @property
    def lasting(self) -> list[Shown]:
        return [problem for problem in self.problems if problem.get("kind") in LASTING]


def read(folder: Path) -> SavedStatus:
    try:
        return SavedStatus.model_validate_json((folder / NAME).read_bytes())
    except (OSError, ValidationError):
        return SavedStatus()


def write(folder: Path, status: SavedStatus) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_synced(aside := folder / f"{NAME}.tmp", [status.model_dump_json().encode()])
    aside.replace(folder / NAME)
