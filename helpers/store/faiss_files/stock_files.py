"""The host's own four files: reading them with suspicion, and writing `index.faiss` as FAISS does."""

import json
import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..folder import CHECKSUM, INDEX, MODEL, PICKLE, Folder
from ..records import Entry, Model
from . import stock_pickle

# Kind, dimension, count, two unused numbers, trained, metric, and the number of floats that follow.
_FLAT_HEADER = struct.Struct("<4siqqq?iQ")
_INNER_PRODUCT = b"IxFI"
_FLAT_KINDS = (_INNER_PRODUCT, b"IxF2")
# A checksum that is wrong in this few places is itself the damaged file: a changed index alters most of it.
_CHECKSUM_TYPOS = 8


@dataclass(slots=True)
class StockStore:
    """What the host's files hold. An entry has a vector only if nothing speaks against that vector."""

    entries: dict[str, Entry] = field(default_factory=dict)
    model: Model | None = None
    dimension: int = 0
    faults: list[str] = field(default_factory=list)
    # The pickle was read to its end without a fault, so `entries` is all that the host had.
    whole: bool = False


def index_chunks(dimension: int, count: int, vectors: Iterable[bytes]) -> Iterator[bytes]:
    dimension = dimension or 1  # FAISS needs one even for an empty index.
    yield _FLAT_HEADER.pack(_INNER_PRODUCT, dimension, count, 1 << 20, 1 << 20, True, 0, dimension * count)
    yield from vectors


def index_size(dimension: int, count: int) -> int:
    return _FLAT_HEADER.size + 4 * dimension * count


def model_file(model: Model) -> bytes:
    return json.dumps({"model_provider": model.provider, "model_name": model.name}).encode()


def read(folder: Folder, fingerprints: Mapping[str, str]) -> StockStore:
    found = StockStore()
    if INDEX not in fingerprints and PICKLE not in fingerprints:
        if CHECKSUM in fingerprints or MODEL in fingerprints:
            found.faults.append(f"{INDEX} and {PICKLE} are missing")
        return found
    found.faults += [f"{name} is missing" for name in (INDEX, PICKLE) if name not in fingerprints]
    pickled = stock_pickle.read(folder.path / PICKLE) if PICKLE in fingerprints else stock_pickle.Unpickled()
    found.entries, found.whole = pickled.entries, pickled.positions is not None and not pickled.faults
    found.faults += pickled.faults
    if MODEL in fingerprints:
        found.model = read_model(folder.path / MODEL)
        if found.model is None:
            found.faults.append(f"{MODEL} cannot be read")
    if INDEX in fingerprints and _checksum_allows(folder, fingerprints, found.faults):
        _attach_vectors(folder.path / INDEX, pickled.positions, found)
    return found


def count_vectors(path: Path) -> int:
    with path.open("rb") as file:
        return int(_FLAT_HEADER.unpack(file.read(_FLAT_HEADER.size).ljust(_FLAT_HEADER.size, b"\0"))[2])


def read_model(path: Path) -> Model | None:
    try:
        named = json.loads(path.read_bytes())
        return Model(str(named["model_provider"]), str(named["model_name"]))
    except (KeyError, TypeError, ValueError):
        return None


def read_checksum(folder: Folder) -> str:
    return (folder.path / CHECKSUM).read_text("ascii", "replace").strip()


def _checksum_allows(folder: Folder, fingerprints: Mapping[str, str], faults: list[str]) -> bool:
    if CHECKSUM not in fingerprints or (stored := read_checksum(folder)) == fingerprints[INDEX]:
        return True
    typos = sum(ours != theirs for ours, theirs in zip(fingerprints[INDEX], stored, strict=False))
    if re.fullmatch("[0-9a-f]{64}", stored) and typos > _CHECKSUM_TYPOS:
        faults.append(f"{INDEX} does not match its checksum")
        return False
    faults.append(f"{CHECKSUM} is damaged")
    return True


def _attach_vectors(path: Path, positions: dict[int, str] | None, found: StockStore) -> None:
    with path.open("rb") as file:
        header = file.read(_FLAT_HEADER.size).ljust(_FLAT_HEADER.size, b"\0")
        kind, dimension, count, *_, floats = _FLAT_HEADER.unpack(header)
        expected = (_FLAT_HEADER.size + 4 * floats, floats)
        if kind not in _FLAT_KINDS or dimension < 1 or (path.stat().st_size, dimension * count) != expected:
            found.faults.append(f"{INDEX} is cut short or altered")
            return
        if positions is None:
            return
        if len(positions) != count or any(at not in positions for at in range(count)):
            found.faults.append(f"{INDEX} holds {count:,} vectors but {PICKLE} expects {len(positions):,}")
            return
        found.dimension, orphans = dimension, 0
        for at in range(count):
            vector, entry = file.read(4 * dimension), found.entries.get(positions[at])
            if entry is None or entry.vector is not None:
                orphans += 1
            # Zeros hold the place of a text that has no vector, and stock keeps a NaN that it was given.
            elif vector.strip(b"\0") and np.isfinite(np.frombuffer(vector, np.float32)).all():
                found.entries[entry.id] = entry._replace(vector=vector)
    if orphans:
        found.faults.append(f"{orphans:,} vectors in {INDEX} belong to no memory")
    # Without a model file, a checkpoint carries memories that still wait for a vector.
    if found.model and (bare := len(found.entries) - count + orphans):
        found.faults.append(f"{bare:,} memories in {PICKLE} have no vector")
