"""What a recall and a write need from a native store. The ledger and stock FAISS each implement it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from .records import Embedded, Record, Superseded

T = TypeVar("T")
HOSTS_THRESHOLD = 0.7
"""The least score that the host recalls by default."""


@dataclass(frozen=True, slots=True)
class SearchRequest:
    text: str
    limit: int
    threshold: float = 0.0
    """The least score. Scores run from 0 to 1, on the host's scale."""
    filter: str = ""
    """In the host's filter language. One that it rejects raises PlainError."""
    vector: Embedded | None = None
    """Of `text`, if it is known."""
    exhaustive: bool = True
    """False: as in stock, the filter sees only the 20 nearest."""


@dataclass(frozen=True, slots=True)
class Match:
    record: Record
    score: float | None
    """None from a search of the host's that gives none."""


@dataclass(frozen=True, slots=True)
class RankRequest:
    text: str
    vector: Embedded
    words: str
    """The text whose words count, which may be longer than what the embedder read."""
    limit: int
    filter: str = ""
    watched: str = ""
    """The id of a memory to include however it ranks."""
    patience: float = 0.0
    """Seconds to wait for a calibration or for passages that are being embedded."""


@dataclass(frozen=True, slots=True)
class Ranked:
    record: Record
    position: int
    """Greater for one that was written later."""
    cosine: float | None
    word_share: float
    score: float | None
    """Vector and words together, in spreads. None without a vector."""
    stands_out: bool
    """It scores above what unrelated memories do."""
    is_named: bool
    """It holds an identifier, path or address of the query to the letter."""
    by_keyword: bool
    passages: Mapping[int, float]
    """Of a long memory: each passage's nearness, by its number."""
    left_out: str | None
    """For the watched memory, why it would not be here."""


@dataclass(frozen=True, slots=True)
class Ranking:
    ranked: Sequence[Ranked]
    above_chance: float
    """By how many spreads the nearest memory beats what a message that needs none finds in this store."""
    personal: float
    standalone: float
    crowding: float
    """These three as `Calibration` measures them."""
    weights: Mapping[str, float]
    """Of the query's terms."""
    is_identified: bool
    """A memory is named by something that can hardly be there by chance."""


@dataclass(frozen=True, slots=True)
class WriteRequest:
    add: Sequence[Record] = ()
    """The store gives each its id and date."""
    edit: Sequence[Record] = ()
    remove_if_unchanged: Mapping[str, str] = field(default_factory=dict)
    """Id to the text that was judged replaceable. One that was edited since holds more, and stays."""
    tag: Sequence[Record] = ()
    """Metadata to add to the memory with that id, unless it has gone or has another text by now."""
    check: Callable[[], None] | None = None
    """Raises to stop the write. It runs first, and again between the embedding and the commit."""


@dataclass(frozen=True, slots=True)
class QueryLimit:
    size: int
    """Bytes of UTF-8."""
    is_silent: bool
    """A local model says how much it reads, and cuts the rest silently. A remote one only refuses."""


def relevance(cosine: float) -> float:
    """The host's scale, on which its thresholds are set."""
    return min(1.0, max(0.0, (1 + cosine) / 2))


class NativeStore(Protocol):
    """No method blocks the caller's loop. One that needs the embedder may raise Unavailable."""

    name: str
    has_history: bool
    """Each write is one transaction, which the user can undo."""
    has_keywords: bool

    def query_limit(self) -> QueryLimit | None: ...

    def timestamp(self) -> str:
        """The date that a memory stored now would get."""

    def matcher(self, filter: str) -> Callable[[dict[str, Any]], object]: ...

    async def embed(self, text: str) -> Embedded | None:
        """None where the store embeds only as part of a search."""

    async def nearest(self, request: SearchRequest) -> list[Match]: ...

    async def rank(self, request: RankRequest) -> Ranking | None:
        """By vectors and words together. None without keywords, or until the model is calibrated."""

    async def by_keywords(self, request: SearchRequest, *, waiting_only: bool = False) -> list[Match]:
        """`waiting_only`: among the memories that have no vector yet."""

    async def find_text(self, area: str, text: str) -> list[Record]: ...

    async def superseded(self, ids: Sequence[str]) -> Mapping[str, Sequence[Superseded]]:
        """For those of these memories that corrected others, what they replaced, newest first."""

    async def replaced_since(self, moment: float) -> Sequence[str]:
        """The newest texts that others took the place of. `moment` is in epoch seconds."""

    async def get(self, ids: Sequence[str]) -> list[Record]: ...

    async def scan(self, read: Callable[[Mapping[str, Record]], T]) -> T:
        """Call `read` with every memory, by id."""

    async def write(self, request: WriteRequest) -> list[Record]:
        """Returns what was added, as it was stored. Nothing is removed unless all of it is."""

    async def remove(self, ids: Sequence[str]) -> list[Record]:
        """Returns those that were there."""
