"""Faults of the host that end or hang a turn, and belong to no pipeline."""

import json
from collections.abc import Sequence
from pathlib import Path
from threading import RLock
from typing import Any

from ..core.events import Counted, EventStream
from . import a0
from .registry import Function, Patch


def one_loop_start_at_a_time() -> Patch:
    """Two first turns can each make the chats' loop. Its thread runs one, and turns go to the other."""
    starting = RLock()

    def taking_turns(original: Function) -> Function:
        def _start(*args: Any, **kwargs: Any) -> Any:
            with starting:
                return original(*args, **kwargs)

        return _start

    return Patch(
        "loop_start_lock",
        "Turns that begin together after a boot go to an event loop that nothing runs, and hang.",
        lambda: a0.module("helpers.defer").EventLoopThread,
        {"_start": taking_turns},
        optional=True,
    )


def cut_cache_files_are_misses(events: EventStream) -> Patch:
    """The host writes its embedding cache in place, so a kill or a full disk leaves a file empty or cut."""

    def whole(cached: bytes | None) -> bytes | None:
        try:
            return cached if cached is None or json.loads(cached) else None
        except ValueError:
            events.emit(Counted("ledger", "embedding_cache_failures"))
            return None

    def checked(original: Function) -> Function:
        def mget(files: Any, keys: Sequence[str]) -> Any:
            found = original(files, keys)
            is_the_cache = Path(files.root_path).parts[-2:] == ("memory", "embeddings")
            return [*map(whole, found)] if is_the_cache else found

        return mget

    return Patch(
        "embedding_cache",
        "One empty file in the embedding cache fails every save of its text.",
        lambda: a0.memory().LocalFileStore,
        {"mget": checked},
        optional=True,
    )
