"""The frozen values that pass from one step of a recall to the next."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from ..store.protocol import Ranking
from ..store.records import Embedded, Record

CANDIDATES = 100


class Chat(Protocol):
    """The host's prompts and utility model, as one chat has them."""

    async def prepare_query(self, message: str, history: str) -> str:
        """Empty if the model gave none."""

    async def pick_relevant(self, texts: list[str], message: str, history: str) -> list[Any] | None:
        """The positions that the model chose, or None if it could not be asked."""

    def block(self, section: str, text: str) -> str: ...


@dataclass(frozen=True, slots=True)
class Message:
    """What an automatic recall answers."""

    text: str
    """As the host renders it, and as it opens the host's query."""
    typed: str
    """Without the JSON around it."""
    previous: str = ""
    """The newest other message of the chat."""
    history: str = ""


@dataclass(frozen=True, slots=True)
class Section:
    """One block of the prompt, or the one result of a plain search."""

    name: str
    filter: str
    most_searched: int
    most_kept: int | None
    """None where only the budget limits them."""


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    vector: Embedded | None = None


@dataclass(frozen=True, slots=True)
class Candidate:
    record: Record
    section: str
    text: str
    """What the prompt would show."""
    vector_score: float | None = None
    """On the host's scale, 0 to 1."""
    keyword_score: float | None = None
    """Its share of the query's words, 0 to 1."""
    rank_score: float | None = None
    """Both together. This and the next five are as in `Ranked`."""
    stands_out: bool = False
    is_named: bool = False
    by_keyword: bool = False
    passages: Mapping[int, float] = field(default_factory=dict)
    position: int = 0
    label: str = ""
    """Where and when it was saved."""
    query: int = 0
    """The position of the query that found it."""
    dropped_by: str | None = None
    """The step that left it out."""

    @property
    def labelled(self) -> str:
        return f"[{self.label}] {self.text}" if self.label else self.text

    @property
    def score(self) -> float | None:
        return self.keyword_score if self.vector_score is None else self.vector_score


@dataclass(frozen=True, slots=True)
class Recall:
    sections: tuple[Section, ...]
    threshold: float | None = 0.0
    """None where evidence decides in its place."""
    message: Message | None = None
    """None for a search by a tool or by another plugin."""
    chat: Chat | None = None
    prepares_query: bool = False
    post_filters: bool = False
    watched: str = ""
    """The id of a memory that is to be among the candidates however it scores."""
    queries: tuple[Query, ...] = ()
    """With none, there is nothing to search for."""
    rankings: tuple[Ranking, ...] = ()
    """One for each query, if vectors and words were searched together."""
    candidates: tuple[Candidate, ...] = ()
    """Best first within each section. One that is dropped stays here, and says why."""
    is_newest_first: bool = False
    notes: tuple[str, ...] = ()
    """For a tool's result."""
    reranking: str = ""
    """What the reranker did, in words."""
    blocks: Mapping[str, str] = field(default_factory=dict)
    """For the prompt, by section."""

    def kept(self, section: Section | None = None) -> list[Candidate]:
        return [
            candidate
            for candidate in self.candidates
            if not candidate.dropped_by and (section is None or candidate.section == section.name)
        ]

    def dropping(self, is_dropped: Callable[[Candidate], bool], step: str) -> "Recall":
        marked = (
            replace(each, dropped_by=step) if not each.dropped_by and is_dropped(each) else each
            for each in self.candidates
        )
        return replace(self, candidates=tuple(marked))

    def keeping_each(self, most: Callable[[Section], int | None], step: str) -> "Recall":
        """With the first `most` of each section."""
        limited = [section for section in self.sections if most(section) is not None]
        beyond = {id(each) for section in limited for each in self.kept(section)[most(section) :]}
        return self.dropping(lambda each: id(each) in beyond, step)

    def keeping(self, kept: Iterable[Candidate], step: str) -> "Recall":
        """With `kept` in that order, and every other candidate dropped by `step`, if none has before."""
        stay = {(each.section, each.record.id): each for each in kept}
        rest = {
            key: each if each.dropped_by else replace(each, dropped_by=step)
            for each in reversed(self.candidates)
            if (key := (each.section, each.record.id)) not in stay
        }
        return replace(self, candidates=(*stay.values(), *reversed(rest.values())))
