"""Closing coroutines that will never run, so that they neither warn nor pin their arguments."""

from inspect import CORO_CREATED, getcoroutinestate, iscoroutine


def close_unstarted(coroutine: object) -> bool:
    """Whether it was closed. One that has begun belongs to its task, and closing it would break that task."""
    if not iscoroutine(coroutine) or getcoroutinestate(coroutine) != CORO_CREATED:
        return False
    coroutine.close()
    return True
