"""Finding texts that must go, inside other text and in files."""

import html
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

WIPED = "[purged]"
SPACED_LETTER = r"[^\W_\u0e00-\U0010ffff]"
"""Of the scripts that put spaces between words. In the others, each sign counts as a word."""
WORD = re.compile(rf"{SPACED_LETTER}+|[^\W_]|[\U0001f000-\U0001faff]")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
# SQLite splits a long text over pages, so files are searched for its two ends.
_END_BYTES = 120
_READ_AT_ONCE = 1 << 20
_FEW = 40


class Traces:
    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = frozenset(text for text in texts if text.strip())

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
        """By raw bytes, since a damaged file can hold text that no parser reaches."""
        with path.open("rb") as file:
            data = b""
            while piece := file.read(_READ_AT_ONCE):
                data = data[-_END_BYTES:] + piece
                words = set(data.split()) if len(self._needles) > _FEW else None
                for needle, inner in self._needles.items():
                    if (words is None or inner <= words) and needle in data:
                        return True
        return False

    @cached_property
    def _needles(self) -> dict[bytes, set[bytes]]:
        """Each with the words inside it, which rule most of many needles out quickly."""
        forms = {text.strip() for text in self.texts}
        # As a sentence stands inside another, or is typed in a hurry.
        inner = {form.removesuffix(".") for form in forms if form.count(" ") > 1}
        forms |= {case for form in inner for case in (form, form[0].lower() + form[1:], form.lower())}
        escaped = {html.escape(form) for form in forms}
        for _ in range(2):  # A saved chat holds its history as JSON inside JSON.
            forms |= {json.dumps(form, ensure_ascii=only)[1:-1] for form in forms for only in (True, False)}
        encoded = (form.encode("utf-8", "surrogatepass") for form in forms | escaped)
        ends = {end for form in encoded for end in (form[:_END_BYTES], form[-_END_BYTES:])}
        return {end: set(end.split()[1:-1]) for end in ends}

    @cached_property
    def _phrases(self) -> dict[str, list[tuple[int, list[str]]]]:
        """The words of each text, under the rarest of them and with that one's place."""
        forms = {form for text in self.texts for form in (text, json.dumps(text)[1:-1])}
        phrases = [[word[0].casefold() for word in _words(form)] for form in forms]
        counts = Counter(word for phrase in phrases for word in phrase)
        found = defaultdict(list)
        for phrase in filter(None, phrases):
            rarest = min(phrase, key=lambda word: (counts[word], -len(word)))
            found[rarest].append((phrase.index(rarest), phrase))
        return dict(found)

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        if len(self._phrases) <= _FEW and not any(map(text.casefold().__contains__, self._phrases)):
            return
        found = _words(text)
        words = [word[0].casefold() for word in found]
        for at, word in enumerate(words):
            for place, phrase in self._phrases.get(word, ()):
                if (first := at - place) >= 0 and words[first : first + len(phrase)] == phrase:
                    yield found[first].start(), found[first + len(phrase) - 1].end()


def _words(text: str) -> list[re.Match[str]]:
    return list(WORD.finditer(_ESCAPED_SPACE.sub("  ", text)))
