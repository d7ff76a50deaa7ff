"""What "related" means under one embedding model, learned from its vectors for a fixed set of sentences.

Unrelated texts have a cosine near 0.0 under one model and near 0.8 under another. So scores are measured
from the centre of these sentences, in *spreads*: the standard deviation of unrelated texts' scores.
"""

import json
from itertools import accumulate, chain
from pathlib import Path

import numpy as np

from .records import Vectors

_GROUPS: dict[str, list[str]] = json.loads(Path(__file__).with_name("probes.json").read_bytes())
PROBES = list(chain.from_iterable(_GROUPS.values()))
"""Model-written: messages that need no memory, messages that do, statements, and follow-ups."""
_LEAST_SPREAD = 1e-4


class Calibration:
    def __init__(self, vectors: Vectors) -> None:
        """`vectors` are those of `PROBES`, of unit length."""
        generic, personal, statements, follow_ups = np.split(
            vectors, [*accumulate(map(len, _GROUPS.values()))][:-1]
        )
        self.centre: Vectors = np.vstack([generic, personal, statements]).mean(axis=0)
        self.spread = float((_unit(generic - self.centre) @ (statements - self.centre).T).std())
        self.crowding = float(self.centre @ self.centre)
        """The cosine of two unrelated texts."""
        self.is_usable = self.spread >= _LEAST_SPREAD
        """False for a model that gives every text the same vector."""
        self.generic, self._follow_ups = self.direction(generic), self.direction(follow_ups)
        self._origin, axis = generic.mean(axis=0), personal.mean(axis=0) - generic.mean(axis=0)
        self._axis = axis / max(float(axis @ axis), _LEAST_SPREAD**2)

    def direction(self, vectors: Vectors) -> Vectors:
        """Its product with a memory's vector less the centre is that memory's nearness, in spreads."""
        return _unit(vectors - self.centre) / np.float32(max(self.spread, _LEAST_SPREAD))

    def personal(self, message: Vectors) -> float:
        """0 for a message like the generic probes, and 1 for one like the personal ones."""
        return float((message - self._origin) @ self._axis)

    def standalone(self, message: Vectors) -> float:
        """By how many spreads a message is nearer to a generic probe than to any follow-up."""
        centred = message - self.centre
        return float((self.generic @ centred).max() - (self._follow_ups @ centred).max())


def _unit(vectors: Vectors) -> Vectors:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32(1e-9))  # type: ignore[no-any-return]
