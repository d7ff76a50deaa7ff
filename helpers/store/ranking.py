"""The arithmetic of a search."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .records import Vectors

# OpenBLAS spreads a larger product over threads, which wait for each other for ages on a busy machine.
_ONE_THREAD_FLOATS = 8192
_SAMPLED_RUN = 256


def score_rows(block: Vectors, rows: NDArray[np.intp], query: Vectors) -> Vectors:
    return np.matmul(block.take(rows, axis=0)[:, None], query).ravel()  # type: ignore[no-any-return]


def score_block(block: Vectors, used: int, query: Vectors, into: Vectors) -> None:
    """Score at least the first `used` rows. The block's length, and `into`'s, is a power of two."""
    group = min(len(block), 1 << max((_ONE_THREAD_FLOATS // len(query)).bit_length() - 1, 0))
    groups = -(-used // group)
    np.matmul(block.reshape(-1, group, len(query))[:groups], query, out=into.reshape(-1, group)[:groups])


def descending(values: Vectors, expected: int) -> Iterator[int]:
    """Positions from the best value down. Each further band is sorted only if the last was not enough."""
    runs, given = len(values) // _SAMPLED_RUN, np.zeros(len(values), np.bool_)
    if 0 < expected <= runs:
        # At least N values reach the Nth best of the runs' best.
        bars = np.sort(values[: runs * _SAMPLED_RUN].reshape(runs, -1).max(axis=1))
        for bar in (bars[-expected], bars[0]):
            top = values >= bar
            yield from _in_order(values, np.flatnonzero(top & ~given))
            given = top
    yield from _in_order(values, np.flatnonzero(~given))


def _in_order(values: Vectors, positions: NDArray[np.intp]) -> list[int]:
    return positions[np.argsort(-values[positions], kind="stable")].tolist()  # type: ignore[no-any-return]
