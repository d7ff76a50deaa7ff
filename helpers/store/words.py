"""Keyword search in any script, on an FTS5 table in RAM.

The table is derived from the index and dies with it, so it costs a write nothing, works on a read-only
store, cannot be damaged, and keeps no purged word on disk.
"""

import math
import re
import sqlite3
import threading
import unicodedata
import weakref

import numpy as np

from .index import DEAD, WAITING, Areas, Index, Predicate
from .records import Hit

MAX_QUERY_TERMS = 128
_BATCH = 500
# Scripts that put no space between words: Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul, whose
# words carry their particles.
_HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_UNSPACED = re.compile(f"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\uac00-\ud7af{_HAN}]+")
_ONE_HAN = re.compile(f"[{_HAN}]")
# Accents, and the vowel points of Hebrew and Arabic. The marks of other scripts are part of the word.
_OPTIONAL_MARK = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670\ufe00-\ufe0f]")
_STROKED = {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"}


class _Folding(dict[int, str]):
    """A table for `str.translate` that works each character out once."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category == "Mn" and _OPTIONAL_MARK.match(character):
            self[code] = ""
        else:
            self[code] = _STROKED.get(character, character) if category[0] in "LMN" else " "
        return self[code]


_FOLDING = _Folding()


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text).casefold().translate(_FOLDING))


def _pairs(run: re.Match[str]) -> str:
    letters = run[0]
    return f" {' '.join(letters[at : at + 2] for at in range(max(1, len(letters) - 1)))} "


def _indexed(text: str) -> str:
    if text.isascii():
        return text  # FTS5 splits and lowers this itself.
    folded = _fold(text)
    return _UNSPACED.sub(_pairs, folded) + " ".join(_ONE_HAN.findall(folded)).join("  ")


def terms(query: str) -> list[str]:
    found = list(dict.fromkeys(_UNSPACED.sub(_pairs, _fold(query)).split()))
    half = MAX_QUERY_TERMS // 2
    return found if len(found) <= MAX_QUERY_TERMS else found[:half] + found[-half:]


class Words:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._lock = threading.Lock()
        self._covered = 0
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.execute(
            "CREATE VIRTUAL TABLE words USING "
            "fts5(text, content='', detail=none, columnsize=0, tokenize='porter ascii')"
        )

    def catch_up(self) -> bool:
        """Take in a batch of new memories. False when there were none."""
        with self._lock:
            texts = self._index.texts[self._covered : self._covered + _BATCH]
            with self._db:
                rows = enumerate(map(_indexed, texts), self._covered)
                self._db.executemany("INSERT INTO words(rowid, text) VALUES (?, ?)", rows)
            self._covered += len(texts)
        return bool(texts)

    def search(
        self,
        query: str,
        limit: int,
        areas: Areas,
        where: Predicate | None,
        floor: float,
        waiting_only: bool,
    ) -> list[Hit]:
        """A score is the share of the query's terms that a memory holds, rare terms counting for more."""
        states, inside = self._index.view(areas)
        while self._covered < len(states):
            self.catch_up()
        live = states != DEAD
        count, weights, whole = int(live.sum()), np.zeros(len(states)), 0.0
        for term in terms(query):
            with self._lock:
                (found,) = self._db.execute(
                    "SELECT group_concat(rowid) FROM words WHERE words MATCH ? AND rowid < ?",
                    (f'"{term}"', len(states)),
                ).fetchone()
            slots = np.fromstring(found or "", np.intp, sep=",")
            slots = slots[live[slots]]
            # A term that no memory holds counts as the rarest one does, not for more.
            weight = math.log((count + 1.5) / (max(len(slots), 1) + 0.25))
            weights[slots] += weight
            whole += weight
        wanted = inside & (weights > 0) & (states == WAITING if waiting_only else live)
        slots = np.flatnonzero(wanted)[::-1]  # Among equals, the newest comes first.
        scores = (weights[slots] / (whole or 1)).astype(np.float32)
        return self._index.best(slots, scores, limit, where, floor)
