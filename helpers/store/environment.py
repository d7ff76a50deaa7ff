"""What stores need from the program around them."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ..core.clock import Clock
from ..core.events import Counted, EventStream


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

    @classmethod
    def under(cls, root: Path) -> "StorePolicy":
        """The defaults for an Agent Zero folder."""
        home = root / "usr" / "memory_hardening"
        return cls(home / "quarantine", home / "archive", root / "tmp" / "memory" / "embeddings")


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

    def count(self, name: str, amount: int = 1) -> None:
        self.events.emit(Counted("ledger", name, amount))


Policy = StorePolicy  # The name that the docs of earlier releases show.
