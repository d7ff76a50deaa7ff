"""Time as a dependency, so that tests can move it."""

from collections.abc import Callable
from time import time

Clock = Callable[[], float]
"""Monotonic seconds."""


def to_epoch(moment: float, clock: Clock) -> float:
    """A reading of `clock` as the epoch seconds that reports use."""
    return time() - (clock() - moment)
