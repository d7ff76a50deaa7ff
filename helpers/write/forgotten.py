"""What was forgotten, so that a memorize job that still reads it in a chat does not store it again."""

import os
import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from threading import Lock
from typing import Literal

from pydantic import BaseModel, ValidationError

from ..core.events import EventStream, Problem
from . import retelling
from .retelling import Entry

FILE_NAME = "forgotten.json"
KEPT_SECONDS = 90 * 86_400
MOST = 10_000


class _File(BaseModel):
    format: Literal[1] = 1
    entries: list[Entry]


class Forgotten:
    """`open`, `note` and `hear` read or write the file: call those from a worker thread."""

    def __init__(self, path: Path, events: EventStream, now: Callable[[], float] = time.time) -> None:
        self._path, self._events, self._now = path, events, now
        self._lock = Lock()  # For writers. The list is replaced whole, so readers need none.
        self._entries: list[Entry] | None = None

    @property
    def is_open(self) -> bool:
        return self._entries is not None

    @property
    def is_empty(self) -> bool:
        return self._entries == []

    def open(self) -> None:
        with self._lock:
            self._loaded()

    def note(self, store: str, memories: Iterable[tuple[str, str]]) -> None:
        """Each memory as its id and its text."""
        new = [retelling.entry_of(store, key, text, self._now()) for key, text in memories]
        with self._lock:
            self._keep([*self._loaded(), *new])

    def hear(self, chat: str, message: str, at: float) -> None:
        """What the user states may be memorized from that chat."""
        after = retelling.hearing(chat, message, at)
        with self._lock:
            if (entries := [*map(after, self._loaded())]) != self._entries:
                self._keep(entries)

    def took(self, ids: Collection[str], since: float) -> bool:
        return any(entry.at >= since and entry.id in ids for entry in self._entries or ())

    def covers(self, fact: str, store: str, chat: str, chat_began: float, conversation: str) -> bool:
        """Whether `fact`, or a clause of it, repeats what was forgotten after its chat began."""
        is_repeated = retelling.repeated_by(fact, chat, conversation)
        return any(
            is_repeated(entry)
            for entry in self._entries or ()
            if entry.store == store and entry.at >= chat_began and chat not in entry.retold_in
        )

    def _loaded(self) -> list[Entry]:
        if self._entries is None:
            try:
                self._entries = _File.model_validate_json(self._path.read_bytes()).entries
            except FileNotFoundError:
                self._entries = []
            except (OSError, ValidationError):
                self._entries = []
                self._warn("cannot be read, and begins anew")
        return self._entries

    def _keep(self, entries: list[Entry]) -> None:
        self._entries = [entry for entry in entries[-MOST:] if entry.at > self._now() - KEPT_SECONDS]
        aside = self._path.with_suffix(".tmp")
        try:
            aside.parent.mkdir(parents=True, exist_ok=True)
            with aside.open("w", encoding="utf-8") as written:
                written.write(_File(entries=self._entries).model_dump_json())
                written.flush()
                os.fsync(written.fileno())
            aside.replace(self._path)
        except OSError as error:
            self._warn(f"cannot be written ({error.strerror}), so a restart would lose its last entries")

    def _warn(self, what: str) -> None:
        message = f"{self._path} {what}. An older chat may then memorize a forgotten fact again."
        title = "The list of forgotten memories is incomplete"
        self._events.emit(Problem("forgotten_list", "", title, message, passing=True))
