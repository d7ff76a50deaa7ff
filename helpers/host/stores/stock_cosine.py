"""True cosine for the host's own FAISS objects, which serve while the ledger is off."""

from collections.abc import Callable
from copy import copy
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...store.records import Vectors
from ...store.unit_length import normalise, normalised
from .. import a0
from ..registry import Function, Patch

FAULT = "Scores are inner products, so with a model of long vectors one forget deletes unrelated memories."
_SAMPLED = 8
_ROWS_AT_ONCE = 4096


def patch(is_on: Callable[[], object]) -> Patch:
    """Each of the host's searches ends in this one method, on a thread of its executor."""
    wrappers = {"similarity_search_with_score_by_vector": partial(by_cosine, is_on=is_on)}
    return Patch("true_cosine", FAULT, lambda: a0.memory().MyFaiss, wrappers, optional=True)


def by_cosine(original: Function, is_on: Callable[[], object]) -> Function:
    def search(db: Any, embedding: list[float], *args: Any, **kwargs: Any) -> Any:
        if is_on():
            embedding = normalised(np.array([embedding]))[0].tolist()
            if not _has_unit_rows(db.index):
                db = copy(db)  # The store itself, and so its files, stay as stock made them.
                db.index = SimpleNamespace(search=partial(_nearest, db.index))
        return original(db, embedding, *args, **kwargs)

    return search


def _has_unit_rows(index: Any) -> bool:
    """A model normalises all of its vectors or none, and rows are in the order of their writing."""
    rows = np.linspace(0, index.ntotal - 1, min(index.ntotal, _SAMPLED), dtype=int).tolist()
    return not rows or normalise(np.array([*map(index.reconstruct, rows)])) is None


def _nearest(index: Any, queries: Vectors, limit: int) -> tuple[Any, Any]:
    """As FAISS answers one query: the scores, and their rows."""
    count = index.ntotal
    parts = (index.reconstruct_n(at, min(_ROWS_AT_ONCE, count - at)) for at in range(0, count, _ROWS_AT_ONCE))
    scores = np.concatenate([np.einsum("ij,j->i", normalised(part), queries[0]) for part in parts])
    rows = np.argsort(-scores, kind="stable")[:limit]
    return scores[rows][None], rows[None]
