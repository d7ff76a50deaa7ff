"""An event loop for one piece of work on a thread of ours."""

import asyncio
from collections.abc import Iterator
from contextlib import closing, contextmanager


@contextmanager
def thread_loop() -> Iterator[asyncio.AbstractEventLoop]:
    with closing(asyncio.new_event_loop()) as loop:
        asyncio.set_event_loop(loop)
        try:
            yield loop
        finally:
            asyncio.set_event_loop(None)
