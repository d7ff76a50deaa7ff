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
from array import array

import numpy as np

from .index import DEAD, WAITING, Areas, Index, Mask, Predicate, Slots
from .records import Hit, Vectors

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
_CLITIC = re.compile(r"(?<=\w)['’](?:s|t|m|d|ll|re|ve)\b", re.IGNORECASE)
# A small store cannot learn from frequency that these say nothing. Other languages rely on frequency alone.
FILLER = re.compile(
    "a|about|again|am|an|and|any|anything|are|as|at|be|been|but|by|can|could|did|do|does|for|from|get|had|"
    "has|have|hello|hey|hi|how|i|i'm|if|in|into|is|it|it's|its|just|know|me|my|need|no|not|now|of|ok|okay|"
    "on|or|our|please|recall|remember|remind|should|so|some|tell|than|thank|thanks|that|the|their|them|"
    "then|there|these|they|this|to|up|us|was|we|were|what|what's|when|where|which|who|whom|whose|why|will|"
    "with|would|yes|you|your",
    re.IGNORECASE,
)
# BM25's constants. A word counts once however often a memory has it, which short texts hardly do.
_K1, _B = 1.2, 0.75
_MOST_BATCHES_IN_A_RECALL = 40
_COMMON = 2000
"""A word of this many memories adds little to their rank, and reading them all would slow a recall."""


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
    text = _CLITIC.sub("", text) if "'" in text or "’" in text else text
    if text.isascii():
        return text  # FTS5 splits and lowers this itself.
    folded = _fold(text)
    return _UNSPACED.sub(_pairs, folded) + " ".join(_ONE_HAN.findall(folded)).join("  ")


def words_of(text: str) -> list[str]:
    return _UNSPACED.sub(_pairs, _fold(_CLITIC.sub("", text))).split()


def terms(query: str) -> list[str]:
    found = list(dict.fromkeys(words_of(query)))
    half = MAX_QUERY_TERMS // 2
    return found if len(found) <= MAX_QUERY_TERMS else found[:half] + found[-half:]


def telling_terms(query: str) -> list[str]:
    return [term for term in terms(query) if not FILLER.fullmatch(term)]


class Words:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._lock = threading.Lock()
        self._covered = 0
        self._lengths = array("f")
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
            self._lengths.extend(map(len, texts))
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
            slots = self._matching([term], live)
            slots = slots[live[slots]]
            # A term that no memory holds counts as the rarest one does, not for more.
            weight = math.log((count + 1.5) / (max(len(slots), 1) + 0.25))
            weights[slots] += weight
            whole += weight
        wanted = inside & (weights > 0) & (states == WAITING if waiting_only else live)
        slots = np.flatnonzero(wanted)[::-1]  # Among equals, the newest comes first.
        scores = (weights[slots] / (whole or 1)).astype(np.float32)
        return self._index.best(slots, scores, limit, where, floor)

    def bm25(self, query: str, live: Mask) -> tuple[Vectors, dict[str, float]]:
        """Each slot's score, and each term's weight: 1 for a word of one memory, whatever the store's size.

        A large store that has just loaded is searched as far as it is indexed, so that no turn waits for it.
        """
        for _ in range(_MOST_BATCHES_IN_A_RECALL):
            if self._covered >= len(live) or not self.catch_up():
                break
        with self._lock:
            lengths = np.array(self._lengths[: len(live)], np.float32)
        known = live[: len(lengths)]
        count, scores, weights = int(np.count_nonzero(known)) + 1, np.zeros(len(live), np.float32), {}
        if count == 1:
            return scores, {}
        usual = max(float(lengths[known].mean()), 1)
        for term in telling_terms(query):
            if len(slots := self._matching([term], known, _COMMON)) == _COMMON:
                continue
            slots = slots[known[slots]]
            weights[term] = math.log(count / max(1, len(slots))) / math.log(count)
            scores[slots] += weights[term] * (_K1 + 1) / (1 + _K1 * (1 - _B + _B * lengths[slots] / usual))
        return scores, weights

    def holding(self, text: str, live: Mask) -> list[int]:
        """The slots that have every word of `text`, the newest first."""
        slots = self._matching(found, live, _COMMON).tolist() if (found := terms(text)) else []
        return [slot for slot in slots if live[slot]]

    def _matching(self, all_of: list[str], known: Mask, most: int = -1) -> Slots:
        """The newest first, deleted ones included."""
        with self._lock:
            (found,) = self._db.execute(
                "SELECT group_concat(rowid) FROM (SELECT rowid FROM words"
                " WHERE words MATCH ? AND rowid < ? ORDER BY rowid DESC LIMIT ?)",
                (" ".join(f'"{term}"' for term in all_of), len(known), most),
            ).fetchone()
        return np.fromstring(found or "", np.intp, sep=",")
