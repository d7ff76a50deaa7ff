"""Tells the event stream how each write ended, and how long it took."""

from typing import Literal

from ...core.events import Written
from ...store.environment import Environment
from ...store.errors import DiskFault, InvalidMemory, StoreRetired


class CountedWrite:
    def __init__(self, env: Environment, store: str) -> None:
        self._env, self._store, self._started = env, store, env.clock()
        self.lacks_vectors = False

    def __enter__(self) -> "CountedWrite":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        emit, seconds = self._env.events.emit, self._env.clock() - self._started
        if error is None:
            emit(Written("stored_without_vector" if self.lacks_vectors else "stored", seconds, self._store))
        elif isinstance(error, Exception) and not isinstance(error, StoreRetired):  # That goes on to stock.
            result: Literal["refused", "failed"] = "refused" if isinstance(error, InvalidMemory) else "failed"
            emit(Written(result, None, self._store, str(error) if isinstance(error, DiskFault) else ""))
