"""The pool of HTTP connections. Use it from one event loop."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import cached_property
from ssl import SSLContext

import httpx

# Idle connections go before the server's own 5 s, so none is reused just as the server closes it.
LIMITS = httpx.Limits(max_connections=64, keepalive_expiry=4)


class Connections:
    """A cancellation at the wrong moment leaves a connection of httpx busy for good, until the pool is full.

    So a pool that has seen one takes no more requests, and is closed when its last has ended.
    """

    def __init__(self, never_proxied: Iterable[str]) -> None:
        self._direct = dict.fromkeys(f"all://{host}" for host in never_proxied)
        self._pool: httpx.AsyncClient | None = None
        self._requests: Counter[httpx.AsyncClient] = Counter()

    @asynccontextmanager
    async def lend(self) -> AsyncIterator[httpx.AsyncClient]:
        pool = self._pool = self._pool or httpx.AsyncClient(
            timeout=None, limits=LIMITS, mounts=self._direct, verify=self._certificates
        )
        self._requests[pool] += 1
        try:
            yield pool
        except asyncio.CancelledError:
            if pool is self._pool:
                self._pool = None
            raise
        finally:
            self._requests -= Counter([pool])
            if pool is not self._pool and not self._requests[pool]:
                await pool.aclose()

    async def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            await pool.aclose()

    @cached_property
    def _certificates(self) -> SSLContext:
        """Loading them takes most of the time that a new pool costs."""
        return httpx.create_ssl_context()
