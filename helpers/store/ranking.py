"""The arithmetic of a search."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .records import Vectors

# OpenBLAS spreads a larger product over threads, which wait for each other for ages on a busy machine.
_ONE_THREAD_FLOATS = 8192
# Below this share of a block it is cheaper to gather the wanted rows than to score them all.
_SPARSE = 0.2
_SAMPLED_RUN = 256


def scores(block: Vectors, rows: NDArray[np.intp], query: Vectors) -> Vectors:
    """The inner products of `query` with these ascending rows. A block's length is a power of two."""
    end, dimension = int(rows[-1]) + 1, len(query)
    if len(rows) < _SPARSE * end:
        return np.matmul(block.take(rows, axis=0)[:, None], query).ravel()  # type: ignore[no-any-return]
    group = min(len(block), 1 << max((_ONE_THREAD_FLOATS // dimension).bit_length() - 1, 0))
    found: Vectors = (block.reshape(-1, group, dimension)[: -(-end // group)] @ query).ravel()
    return found[:end] if len(rows) == end else found[rows]


def descending(values: Vectors, expected: int) -> Iterator[int]:
    """Positions from the best value down. The bulk is sorted only if `expected` were not enough."""
    runs = len(values) // _SAMPLED_RUN
    if 0 < expected <= runs:
        # At least `expected` values reach the weakest of that many runs' best.
        bar = np.sort(values[: runs * _SAMPLED_RUN].reshape(runs, -1).max(axis=1))[-expected]
        top = values >= bar
        yield from _in_order(values, np.flatnonzero(top))
        yield from _in_order(values, np.flatnonzero(~top))
    else:
        yield from _in_order(values, np.arange(len(values)))


def _in_order(values: Vectors, positions: NDArray[np.intp]) -> list[int]:
    return positions[np.argsort(-values[positions], kind="stable")].tolist()  # type: ignore[no-any-return]
