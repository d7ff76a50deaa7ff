"""Frees what the cancelled timers on the host's event loops hold.

The host runs its loops under nest_asyncio, which keeps a cancelled timer until it is due: ten minutes for
those of a model call. Each timer holds its context variables, and ours lead to the whole chat.
"""

from collections.abc import Iterable
from heapq import heapify
from typing import Any


def sweep_cancelled_timers(loops: Iterable[Any]) -> None:
    """From any thread. A loop of plain asyncio sweeps by itself."""
    for loop in loops:
        if getattr(loop, "_nest_patched", False) and any(
            timer.cancelled() for timer in loop._scheduled.copy()
        ):
            loop.call_soon_threadsafe(_sweep, loop._scheduled)


def _sweep(timers: list[Any]) -> None:
    timers[:] = [timer for timer in timers if not timer.cancelled()]
    heapify(timers)
