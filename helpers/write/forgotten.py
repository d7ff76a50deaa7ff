"""What was forgotten, so that a memorize job that still reads it in a conversation does not store it again.

The list holds no text, because a purge adds to it too: only a 16-bit checksum of each word, in no order.
"""

import os
import re
import time
from collections.abc import Callable, Collection, Iterable
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Literal
from zlib import crc32

from pydantic import BaseModel, ValidationError

from ..core.events import EventStream, Problem
from ..core.text import head_and_tail
from .wording import denies, sentences, stems

FILE_NAME = "forgotten.json"
KEPT_SECONDS = 90 * 86_400
MOST = 10_000
_READ_CHARS = 2000
_MESSAGE_CHARS = 20_000
_FEW_FACTS_WORDS = 60
"""A longer memory has the words of a short fact by chance."""
_NAME = re.compile(r"(?<=[^.!?:\s] )[A-ZÀ-ÖØ-ÞА-Я]\w+|\w*\d\w*")
_FORGETTING = re.compile(
    r"(?<!n't )(?<!n’t )(?<!not )(?<!never )"
    r"\b(?:forg[eo]t|delet|remov|eras|purg|vergiss|lösch|olvid|oubli)\w*",
    re.IGNORECASE,
)


class Entry(BaseModel):
    store: str
    id: str
    at: float
    words: frozenset[int]
    names: frozenset[int]
    """Those of `words` that are names or numbers."""
    denies: bool
    retold_in: frozenset[str] = frozenset()
    """The chats in which the user has said it again since."""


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
        new = [
            Entry(
                store=store,
                id=key,
                at=self._now(),
                words=_words(text),
                names=_names(text),
                denies=denies(text),
            )
            for key, text in ((key, text[:_READ_CHARS]) for key, text in memories)
        ]
        with self._lock:
            self._keep([*self._loaded(), *new])

    def hear(self, chat: str, message: str, at: float) -> None:
        """What the user states may be memorized from that chat. A question or a forget states nothing."""
        said = [
            one for one in sentences(head_and_tail(message, _MESSAGE_CHARS)) if not _FORGETTING.search(one)
        ]
        words = _words(" ".join(one for one in said if not one.endswith(("?", "？"))))

        def after(entry: Entry) -> Entry:
            enough = len(entry.words & words) >= len(entry.words) * (1 / 2 if entry.names else 2 / 3)
            if entry.at < at and enough and entry.names <= words:
                return entry.model_copy(update={"retold_in": entry.retold_in | {chat}})
            return entry

        with self._lock:
            if (entries := [*map(after, self._loaded())]) != self._entries:
                self._keep(entries)

    def took(self, ids: Collection[str], since: float) -> bool:
        return any(entry.at >= since and entry.id in ids for entry in self._entries or ())

    def covers(self, fact: str, store: str, chat: str, chat_began: float, conversation: str) -> bool:
        """Whether `fact` only repeats what was forgotten after its chat began.

        By words and not by vectors, to which a correction is as near as a repetition.
        """
        fact = fact[:_READ_CHARS]
        words, names, denial = _words(fact), _names(fact), denies(fact)
        # A word that the conversation lacks is only the extractor's way of putting it.
        told = cache(lambda: names | _words(conversation) - _words(" ".join(_FORGETTING.findall(fact))))

        def repeats(entry: Entry) -> bool:
            shared = words & entry.words
            if shared == words and len(words) > 1 and len(entry.words) <= _FEW_FACTS_WORDS:
                return denial == entry.denies or len(words) < len(entry.words) / 2
            if not shared or len(shared) < len(entry.words) * 2 / 3 or denial != entry.denies:
                return False
            news = (words - shared) & told()
            return not news or (shared == entry.words and not news & names and len(news) <= len(shared) / 2)

        return any(
            entry.store == store and entry.at >= chat_began and chat not in entry.retold_in and repeats(entry)
            for entry in self._entries or ()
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


def _words(text: str) -> frozenset[int]:
    return frozenset(crc32(stem.encode()) & 0xFFFF for stem in stems(text))


def _names(text: str) -> frozenset[int]:
    return _words(" ".join(_NAME.findall(text)))
