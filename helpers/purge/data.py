"""What each place of a purge is handed, and what it answers."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..core.traces import Traces
from ..hindsight.workspace import Workspace
from ..store.records import Record
from ..store.store import Store
from ..write.dropped import DroppedFacts
from ..write.forgotten import Forgotten
from ..write.retry_queue import RetryQueue


@dataclass(frozen=True, slots=True)
class Site:
    """An Agent Zero. One that runs lends the parts that it keeps in RAM; the command line opens its own."""

    root: Path
    retry_queue: RetryQueue
    forgotten: Forgotten
    workspace_of: Callable[[str, str], Workspace]
    """Given a project and a profile."""
    dropped: DroppedFacts = field(default_factory=DroppedFacts)
    withdraw_notifications: Callable[[str, Collection[str]], None] = lambda store, ids: None
    """Those that quote these memories."""

    @property
    def usr(self) -> Path:
        return self.root / "usr"

    @property
    def data_dir(self) -> Path:
        return self.usr / "memory_hardening"


@dataclass(frozen=True, slots=True)
class Purge:
    traces: Traces
    store: Store
    """Its ledger, checkpoint and embedding cache are clean already."""
    site: Site
    ids: Collection[str] = ()
    """The memories that went whole, or were masked. A snapshot can hold their expired versions."""
    becomes: Callable[[Record], Record | None] = lambda record: None
    """What is left of a version of one of them."""
    chats: Collection[str] = ()
    """Those that the memories came from."""


@dataclass(frozen=True, slots=True)
class Holder:
    """Something that still holds a purged text."""

    kind: str
    """memory, store, chat, bank, file, or `unchecked` for a place that could not be searched."""
    name: str
    advice: str
    """A sentence for the user that names it, and says what to do."""
    files: Sequence[str] = ()


Place = Callable[[Purge], Iterable[Holder]]
"""Wipes the texts where it can, and gives what still holds them. It may block."""
