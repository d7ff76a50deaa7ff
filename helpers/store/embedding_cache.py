"""The host's cache of document vectors: one JSON file for each model and text, named as langchain does."""

import hashlib
import json
import re
import uuid
from collections.abc import Collection, Iterator
from pathlib import Path

from .passages import split
from .records import Model, to_bytes

_UUID_CHARS = 36


def _text_key(text: str) -> str:
    digest = hashlib.sha1(to_bytes(text), usedforsecurity=False).hexdigest()
    return str(uuid.uuid5(uuid.UUID(int=1985), digest))


def _model_key(model: Model) -> str:
    return re.sub(r"[^a-zA-Z0-9._-]", "_", f"{model.provider}_{model.name}")


def _files(directory: Path) -> Iterator[Path]:
    return directory.iterdir() if directory.is_dir() else iter(())


def get(directory: Path, model: Model, text: str, dimension: int) -> list[float] | None:
    """A vector that is cut, or has another dimension than the model has now, is a miss."""
    try:
        vector = [
            float(value)
            for value in json.loads((directory / (_model_key(model) + _text_key(text))).read_bytes())
        ]
    except (FileNotFoundError, TypeError, ValueError):
        return None
    return vector if len(vector) == dimension else None


def put(directory: Path, model: Model, text: str, vector: list[float]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    aside = directory / f".{uuid.uuid4().hex}"  # Stock fails on a file that is half written.
    try:
        aside.write_text(json.dumps(vector))
        aside.replace(directory / (_model_key(model) + _text_key(text)))
    finally:
        aside.unlink(missing_ok=True)


def forget_texts(directory: Path, texts: Collection[str]) -> None:
    keys = {_text_key(part) for text in texts for part in (text, *split(text))}
    for path in _files(directory):
        if path.name[-_UUID_CHARS:] in keys:
            path.unlink(missing_ok=True)


def forget_model(directory: Path, model: Model) -> None:
    for path in _files(directory):
        if path.name[:-_UUID_CHARS] == _model_key(model):
            path.unlink(missing_ok=True)
