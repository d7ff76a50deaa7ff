"""Finding texts that must go, inside other text and in files."""

import html
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from .first_person import first_person

WIPED = "[purged]"
SPACED_LETTER = r"[^\W_\u0e00-\U0010ffff]"
"""Of the scripts that put spaces between words. In the others, each sign counts as a word."""
WORD = re.compile(rf"{SPACED_LETTER}+|[^\W_]|[\U0001f000-\U0001faff]")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
# SQLite splits a long text over pages, so files are searched for its two ends.
_END_BYTES = 120
_READ_AT_ONCE, _WINDOW, _OVERLAP = 1 << 20, 1 << 14, 1 << 11
_FEW_NEEDLES, _FEW_PHRASES = 40, 400
_ESCAPED_SIGNS = re.compile(r"(?:\\{1,4}u[0-9a-fA-F]{4})+")
_EMPHASIS = b"*_`"
Needles = dict[bytes, set[bytes]]
"""Each with the words inside it, which rule most of many needles out quickly."""


class Traces:
    def __init__(self, texts: Iterable[str], *, parts: Iterable[str] = (), retold: bool = True) -> None:
        """Besides `texts` it finds `parts` of them, and with `retold` the user's own way to say them."""
        self.texts = frozenset(text for text in texts if text.strip())
        spoken = (form for text in self.texts if retold for form in first_person(text))
        self._sought = {form.strip() for form in (*self.texts, *parts, *spoken)}

    def within(self, text: str) -> bool:
        """As whole words, whatever their case and punctuation."""
        return any(self._spans(text))

    def wiped(self, text: str) -> str:
        pieces, done = [], 0
        for start, end in sorted(self._spans(text)):
            pieces += [text[done:start], WIPED] if start >= done else []
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def in_file(self, path: Path) -> bool:
        """By raw bytes, since no parser reaches all of a damaged file's text. A text file by words too."""
        short, sentences = self._needles
        with path.open("rb") as file:
            data = b""
            while piece := file.read(_READ_AT_ONCE):
                data = data[-_OVERLAP:] + piece
                if _holds(data, short) or _holds(_folded(data), sentences):
                    return True
                if b"\0" not in data and any(map(self.within, _windows(data))):
                    return True
        return False

    @cached_property
    def _needles(self) -> tuple[Needles, Needles]:
        """Short texts as they are, or other words would hold them by chance, and sentences folded."""
        long = {form for form in self._sought if len(WORD.findall(form)) > 2}
        # As a sentence stands inside another, or is typed in a hurry. Folding knows only ASCII.
        inner = {form.removesuffix(".") for form in long}
        inner |= {case for form in inner for case in (form[0].lower() + form[1:], form.lower())}
        return _ends(_encoded(self._sought - long)), _ends(map(_folded, _encoded(inner)))

    @cached_property
    def _phrases(self) -> dict[str, list[tuple[int, list[str]]]]:
        """The words of each text, under the rarest of them and with that one's place."""
        forms = {form for text in self._sought for form in (text, json.dumps(text)[1:-1])}
        phrases = [[word[0].casefold() for word in _words(form)] for form in forms]
        counts = Counter(word for phrase in phrases for word in phrase)
        found = defaultdict(list)
        for phrase in filter(None, phrases):
            rarest = min(phrase, key=lambda word: (counts[word], -len(word)))
            found[rarest].append((phrase.index(rarest), phrase))
        return dict(found)

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        if len(self._phrases) <= _FEW_PHRASES and not self._has_the_words(text.casefold()):
            return
        found = _words(text)
        words = [word[0].casefold() for word in found]
        for at, word in enumerate(words):
            for place, phrase in self._phrases.get(word, ()):
                if (first := at - place) >= 0 and words[first : first + len(phrase)] == phrase:
                    yield found[first].start(), found[first + len(phrase) - 1].end()

    def _has_the_words(self, folded: str) -> bool:
        """Far quicker than taking the text apart."""
        phrases = (
            phrase for rarest, found in self._phrases.items() if rarest in folded for _, phrase in found
        )
        return any(all(word in folded for word in phrase) for phrase in phrases)


def _encoded(forms: set[str]) -> Iterator[bytes]:
    escaped = {html.escape(form) for form in forms}
    for _ in range(2):  # A saved chat holds its history as JSON inside JSON.
        forms = forms | {
            json.dumps(form, ensure_ascii=only)[1:-1] for form in forms for only in (True, False)
        }
    return (form.encode("utf-8", "surrogatepass") for form in forms | escaped)


def _ends(forms: Iterable[bytes]) -> Needles:
    ends = {end for form in forms for end in (form[:_END_BYTES], form[-_END_BYTES:])}
    return {end: set(end.split()[1:-1]) for end in ends}


def _folded(data: bytes) -> bytes:
    return data.translate(None, _EMPHASIS).lower()


def _holds(data: bytes, needles: Needles) -> bool:
    words = set(data.split()) if len(needles) > _FEW_NEEDLES else None
    return any((words is None or inner <= words) and needle in data for needle, inner in needles.items())


def _windows(data: bytes) -> Iterator[str]:
    """Unescaped, and so short that most lack one of a text's words."""

    def unescaped(signs: re.Match[str]) -> str:
        return bytes.fromhex(re.sub(r"\\+u", "", signs[0])).decode("utf-16-be", "replace")

    text = data.decode(errors="replace")
    text = _ESCAPED_SIGNS.sub(unescaped, text) if "\\u" in text else text
    return (text[at : at + _WINDOW + _OVERLAP] for at in range(0, len(text), _WINDOW))


def _words(text: str) -> list[re.Match[str]]:
    return list(WORD.finditer(_ESCAPED_SPACE.sub("  ", text)))
