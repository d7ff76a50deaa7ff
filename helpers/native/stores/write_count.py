"""Tells the event stream how each write ended, and how long it took."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ...core.events import Counted, Noted
from ...store.environment import Environment
from ...store.errors import InvalidMemory, StoreRetired


@dataclass
class Write:
    lacks_vectors: bool = False


@contextmanager
def counted_write(env: Environment) -> Iterator[Write]:
    started, write = env.clock(), Write()
    try:
        yield write
    except StoreRetired:
        raise  # The write goes on to stock.
    except Exception as error:
        env.events.emit(Counted("ledger.writes", "refused" if isinstance(error, InvalidMemory) else "failed"))
        raise
    env.events.emit(Counted("ledger.writes", "stored_without_vector" if write.lacks_vectors else "stored"))
    env.events.emit(Noted("ledger", {"last_write_sec": env.clock() - started}))
