"""Two names that the model fallback plugin imports."""

from .guards.coroutines import close_unstarted
from .host import entry


def close_inner_coro(coro: object) -> bool:
    """Close a coroutine that never started. False, and no change, for anything else."""
    return close_unstarted(coro)


def on_long_sleep_tick(remaining_seconds: float) -> None:
    """Record that the caller is alive in a long back-off. `stats` shows it in `coroutine_guard.ticks`."""
    entry.dispatch("sleep_tick", None, source="model_fallback")
