"""What stores need from the program around them."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ..core.clock import Clock
from ..core.events import Counted, EventStream
from ..core.features import SETTINGS
from ..core.settings import Settings

FOLDER_SETTINGS = ("auto_recover_quarantine_dir", "quarantine_archive_dir")


@dataclass(frozen=True, slots=True)
class StorePolicy:
    """The settings that stores obey. They are read afresh at each use."""

    quarantine_dir: Path
    archive_dir: Path
    embedding_cache_dir: Path
    auto_recover: bool = True
    history_retention_days: float = 30
    swap_enabled: bool = False
    swap_shadow_requests: int = 10
    swap_consensus_min: float = 0.8
    # A host that does not keep the checksum up to date would leave ours behind, stale.
    write_checksum: bool = True
    # Not resolved: a volume that hangs must hold up only those who use it.
    backup_dir: Path | None = None
    backups_note: Path | None = None

    @classmethod
    def under(cls, root: Path) -> "StorePolicy":
        """The defaults for an Agent Zero folder."""
        home = root / "usr" / "memory_hardening"
        places = home / "quarantine", home / "archive", root / "tmp" / "memory" / "embeddings"
        return cls(*places, backup_dir=home / "backups", backups_note=home / "backups.json")

    @classmethod
    def of(cls, root: Path, settings: Settings, *, write_checksum: bool) -> "StorePolicy":
        quarantine, archive = (configured_folder(root, settings, key)[0] for key in FOLDER_SETTINGS)
        return cls(
            quarantine,
            archive,
            cls.under(root).embedding_cache_dir,
            auto_recover=settings.auto_recover_enabled,
            history_retention_days=settings.history_retention_days,
            swap_enabled=settings.embedding_swap_enabled,
            swap_shadow_requests=settings.embedding_swap_shadow_requests,
            swap_consensus_min=settings.embedding_swap_consensus_min,
            write_checksum=write_checksum,
            backup_dir=root / (settings.backup_dir.replace("\0", "") or SETTINGS["backup_dir"].default),
            backups_note=cls.under(root).backups_note,
        )


def configured_folder(root: Path, settings: Settings, key: str) -> tuple[Path, str | None]:
    """The folder to use, and what is wrong with the configured one."""
    root, default = root.resolve(), str(SETTINGS[key].default)
    path = (root / getattr(settings, key).replace("\0", "")).resolve()
    # The host would list a folder under usr/memory as a store, and purge searches these folders whole.
    if path.is_relative_to(root / "usr/memory") or (root / "usr/memory").is_relative_to(path):
        return root / default, f"{key} must be a folder of its own, outside usr/memory; using {default}."
    if path.is_relative_to(root / "tmp"):
        return path, f"{key} is under tmp/, which is not backed up and is lost with the container."
    return path, None


def _set_event() -> threading.Event:
    event = threading.Event()
    event.set()
    return event


@dataclass(frozen=True, slots=True)
class Environment:
    policy: Callable[[], StorePolicy]
    events: EventStream = field(default_factory=EventStream)
    clock: Clock = time.monotonic
    now: Callable[[], float] = time.time
    # Cleared while the host's Restore overwrites files.
    may_load: threading.Event = field(default_factory=_set_event)
    # Cleared while the host's Backup reads files. Writes then go into the ledgers' logs alone.
    may_rewrite: threading.Event = field(default_factory=_set_event)
    # Set once the user knows that the disk cannot sync a folder.
    told_unsynced: threading.Event = field(default_factory=threading.Event)

    def count(self, name: str, amount: int = 1) -> None:
        self.events.emit(Counted("ledger", name, amount))


Policy = StorePolicy  # The name that the docs of earlier releases show.
