"""The newest lines that the filter dropped, for the user to look over. In RAM only, and masked."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from secrets import token_hex
from threading import Lock

MOST_KEPT = 200
LONGEST = 5000


@dataclass(frozen=True, slots=True)
class Dropped:
    id: str
    store: str
    chat: str
    at: float
    text: str
    reason: str


class DroppedFacts:
    def __init__(self) -> None:
        self._lock = Lock()
        self._lines: dict[tuple[str, str], Dropped] = {}
        self._settled: deque[int] = deque(maxlen=5 * MOST_KEPT)

    def add(self, store: str, chat: str, at: float, text: str, reason: str) -> None:
        """A chat offers the same line again at each turn, and it is listed once."""
        key = (store, text[:LONGEST])
        with self._lock:
            if hash(key) in self._settled:
                return
            earlier = self._lines.pop(key, None)
            self._lines[key] = Dropped(
                earlier.id if earlier else token_hex(8), store, chat, at, key[1], reason
            )
            if len(self._lines) > MOST_KEPT:
                del self._lines[next(iter(self._lines))]

    def newest_first(self) -> list[Dropped]:
        with self._lock:
            return list(reversed(self._lines.values()))

    def settle(self, line: Dropped) -> None:
        """The user has kept or dismissed it, so it is not listed again."""
        with self._lock:
            self._lines.pop(key := (line.store, line.text), None)
            self._settled.append(hash(key))

    def remove(self, is_meant: Callable[[str], bool]) -> None:
        with self._lock:
            self._lines = {key: line for key, line in self._lines.items() if not is_meant(line.text)}
