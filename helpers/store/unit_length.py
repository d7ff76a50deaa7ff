"""Some models give vectors of any length, and an inner product is a cosine only at length 1."""

import numpy as np
from numpy.typing import NDArray

_TOLERANCE = 1e-4
"""Far above float32's rounding, so that a model that normalises keeps its very bits."""


def normalise(rows: NDArray[np.float32]) -> NDArray[np.float32] | None:
    """Scale each row to length 1, in place. Returns what each was divided by, or None if none needed it.

    A row that has no direction, such as one of zeros, stays as it is.
    """
    if np.all(np.abs(np.einsum("ij,ij->i", rows, rows) - 1) <= _TOLERANCE):
        return None
    squares = np.einsum("ij,ij->i", rows, rows, dtype=np.float64)
    is_off = np.isfinite(squares) & (squares > 0) & (np.abs(squares - 1) > _TOLERANCE)
    if not is_off.any():
        return None
    lengths: NDArray[np.float32] = np.sqrt(np.where(is_off, squares, 1)).astype(np.float32)
    rows /= lengths[:, None]
    return lengths


def normalised(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    normalise(copy := np.array(rows, np.float32))
    return copy
