"""Whether a message tells a forgotten memory again, and whether an extracted fact repeats it.

By words and not by vectors, to which a correction is as near as a repetition. An entry holds no text, because
a purge makes one too: only a 16-bit checksum of each word, in no order.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from zlib import crc32

from pydantic import BaseModel

from ..core.text import head_and_tail
from .wording import clauses, denies, sentences, stems, tells_of_change

_READ_CHARS = 2000
_MESSAGE_CHARS = 20_000
_FEW_FACTS_WORDS = 60
"""A longer memory has the words of a short fact by chance."""
_ONE_SENTENCES_WORDS = 5
"""A longer memory may take several sentences to tell again."""
_MOST_PARTS = 20
_KIN = (
    r"(?:wife|husband|partner|(?:girl|boy)?friend|(?:grand)?(?:mother|father|son|daughter)|mum|mom|dad|"
    r"sister|brother|child|aunt|uncle|cousin|boss|colleague|neighbou?r)\b"
)
_NAME = re.compile(rf"(?<=[^.!?:\s] )[A-ZÀ-ÖØ-ÞА-Я]\w+|\w*\d\w*|(?<=[Uu]ser['’]s ){_KIN}")
_SUBJECT = re.compile(
    rf"(?:the )?(?:(?:my|our|his|her|user['’]s) ({_KIN})|(?:I|we|my|user)\b)", re.IGNORECASE
)
_FORGETTING = re.compile(
    r"(?<!n't )(?<!n’t )(?<!not )(?<!never )"
    r"\b(?:forg[eo]t|delet|remov|eras|purg|vergiss|lösch|olvid|oubli)\w*|"
    r"(?:n['’]t|\bnot|\bnever|\bstop) (?:ever |to |want you to )?(?:remember|mention|memori[sz]|bring)\w*|"
    r"(?:n['’]t|\bnot|\bnever) (?:store|save|keep|record) (?:that|this|it)\b",
    re.IGNORECASE,
)
# A request states nothing until the speaker comes in: "Book a table, I am vegan".
_REQUEST = re.compile(
    r"^(?:please,? )?(?:(?:do not|don['’]t|never) forget|(?:give|show|tell|find|search|look|get|list|write|"
    r"make|explain|book|order|check|send|I need|I want)\b.*?(?=\b(?:I|we)\b|$))",
    re.IGNORECASE,
)
_GOES_ON = re.compile(r"(?:s?he|his|her|its?|they|their)\b", re.IGNORECASE)
_POINTS_BACK = re.compile(r"\b(?:that|this|it)(?:,? (?:again|please|though))?\W*$", re.IGNORECASE)
_SPEAKER = re.compile(r"\b(?:I|we|ich)\b", re.IGNORECASE)
_PAST = re.compile(r"\b(?:was|were|previously|formerly|used to|lived|worked)\b", re.IGNORECASE)


class Part(BaseModel, frozen=True):
    """Some of an entry's words, which the user has used in one statement since."""

    chat: str
    words: frozenset[int]
    denies: bool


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
    parts: tuple[Part, ...] = ()


@dataclass(frozen=True, slots=True)
class _Clause:
    text: str
    words: frozenset[int]
    denies: bool
    kin: frozenset[int]
    """Whom it is about, if that is somebody of the user's."""


def entry_of(store: str, key: str, text: str, at: float) -> Entry:
    text = text[:_READ_CHARS]
    return Entry(store=store, id=key, at=at, words=_words(text), names=_names(text), denies=denies(text))


def hearing(chat: str, message: str, at: float) -> Callable[[Entry], Entry]:
    """Gives what an entry becomes by this message. A question, a request or a forget states nothing."""
    said = [_clauses(one) for one in _statements(head_and_tail(message, _MESSAGE_CHARS))]
    places: dict[int, list[int]] = {}  # A pasted page must not be compared whole with 10,000 entries.
    for place, statement in enumerate(said):
        for word in _joined(statement):
            places.setdefault(word, []).append(place)

    def after(entry: Entry) -> Entry:
        if entry.at >= at or chat in entry.retold_in or not (heard := places.keys() & entry.words):
            return entry
        hits = Counter(place for word in heard for place in places[word])
        near = [said[place] for place, count in hits.items() if count >= min(2, len(entry.words))]
        is_spread = len(entry.words) > _ONE_SENTENCES_WORDS and len(heard) >= len(entry.words) / 2
        tellings = [*near, [one for place in hits for one in said[place]]] if is_spread else near
        if any(_retells(entry, _about(entry, one)) for one in tellings):
            return entry.model_copy(update={"retold_in": entry.retold_in | {chat}})
        parts = [
            Part(chat=chat, words=shared, denies=any(one.denies for one in about))
            for about in (_about(entry, one) for one in near if len(entry.words) <= _FEW_FACTS_WORDS)
            if len(shared := entry.words & _joined(about)) > 1
        ]
        return entry.model_copy(update={"parts": (*dict.fromkeys([*entry.parts, *parts]),)[-_MOST_PARTS:]})

    return after


def repeated_by(fact: str, chat: str, conversation: str) -> Callable[[Entry], bool]:
    """Gives whether `fact`, or a clause of it, repeats an entry."""
    fact = fact[:_READ_CHARS]
    words, names, denial = _words(fact), _names(fact), denies(fact)
    merged = _clauses(fact if denial else fact.replace(" with ", ", "))
    if tells_of_change(fact):  # A correction may say how things were.
        merged = [one for one in merged if not _PAST.search(one.text)]
    # A word that the conversation lacks is only the extractor's way of putting it.
    told = cache(lambda: names | _words(conversation) - _words(" ".join(_FORGETTING.findall(fact))))

    def repeats(entry: Entry, words: frozenset[int], denial: bool) -> bool:
        shared = words & entry.words
        if any(one.chat == chat and one.denies == denial and shared <= one.words for one in entry.parts):
            return False
        if shared == words and len(words) > 1 and len(entry.words) <= _FEW_FACTS_WORDS:
            return denial == entry.denies or len(words) < len(entry.words) / 2
        if not shared or len(shared) < len(entry.words) * 2 / 3 or denial != entry.denies:
            return False
        news = (words - shared) & told()
        return not news or (shared == entry.words and not news & names and len(news) <= len(shared) / 2)

    def is_merged_in(entry: Entry) -> bool:
        """Only with all of its words: a correction keeps some clauses as they were."""
        about = _about(entry, merged) if entry.words <= words else []
        return any(
            entry.words <= _joined(some) and repeats(entry, _joined(some), any(one.denies for one in some))
            for some in (about, *([one] for one in about))
        )

    return lambda entry: repeats(entry, words, denial) or is_merged_in(entry)


def _statements(message: str) -> Iterator[str]:
    """Each sentence, with those that go on about it: "I have a dog. He is called Max"."""
    groups: list[list[str]] = []
    for one in sentences(message):
        if groups and (_POINTS_BACK.search(one) if _FORGETTING.search(one) else _GOES_ON.match(one)):
            groups[-1].append(one)
        else:
            groups.append([one])
    for group in groups:
        if not any(map(_FORGETTING.search, group)):
            yield " ".join(_REQUEST.sub("", one) for one in group if not one.endswith(("?", "？")))


def _clauses(text: str) -> list[_Clause]:
    found, kin = [], _words("")
    for clause in clauses(text):
        if subject := _SUBJECT.match(clause):
            kin = _words(subject[1] or "")
        found.append(_Clause(clause, _words(clause) | kin, denies(clause), kin))
    return found


def _about(entry: Entry, said: list[_Clause]) -> list[_Clause]:
    return [one for one in said if one.kin <= entry.words and not entry.words.isdisjoint(one.words)]


def _retells(entry: Entry, about: list[_Clause]) -> bool:
    """The fewer words a fact has, the easier it is to mention them without stating it."""
    words = _joined(about)
    if not about or not entry.names <= words or any(one.denies for one in about) != entry.denies:
        return False
    if len(entry.words) == 1:
        return words == entry.words or any(_SPEAKER.search(one.text) for one in about)
    shared = len(words & entry.words)
    least = max(2, len(entry.words) * (1 / 2 if entry.names else 2 / 3))
    return shared == len(entry.words) or (shared >= least and shared > len(words) / 2)


def _joined(some: list[_Clause]) -> frozenset[int]:
    return frozenset(word for one in some for word in one.words)


def _words(text: str) -> frozenset[int]:
    return frozenset(crc32(stem.encode()) & 0xFFFF for stem in stems(text))


def _names(text: str) -> frozenset[int]:
    return _words(" ".join(_NAME.findall(text)))
