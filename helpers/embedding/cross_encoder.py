"""The reranker's model: its files in the Hugging Face cache, and its scores. Everything here blocks.

The libraries are Agent Zero's and take seconds to import, so they are imported at first use.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from errno import ENOSPC
from importlib import import_module
from pathlib import Path
from typing import Any

from ..core.outcomes import PlainError

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
MEGABYTES = 92
FILES = (
    "config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
    "tokenizer.json",
    "vocab.txt",
    "model.safetensors",
)
"""The repository also holds the same weights in other formats, ten times as much in all."""
MOST_TOKENS = 192
BATCH = 5

Score = Callable[[str, Sequence[str]], list[float]]
"""How well each text answers the question. Higher is better."""


class NotInstalled(PlainError):
    pass


def download() -> None:
    """The only function here that uses the network. A second call resumes."""
    hub = _library("huggingface_hub")
    try:
        for name in FILES:
            hub.hf_hub_download(MODEL, name)
    except Exception as error:
        raise PlainError(_why_not_downloaded(error)) from error


def load(building: AbstractContextManager[object]) -> Score:
    """`building` is held while the model is built."""
    paths = [_library("huggingface_hub").try_to_load_from_cache(MODEL, name) for name in FILES]
    if not all(isinstance(path, str) for path in paths):
        raise NotInstalled("Its model is not installed.")
    folder, build = Path(paths[0]).parent, _library("sentence_transformers").CrossEncoder

    def score(question: str, texts: Sequence[str]) -> list[float]:
        pairs = [(question, text) for text in texts]
        return [float(value) for value in model.predict(pairs, show_progress_bar=False)]

    try:
        with building:
            model = build(str(folder), max_length=MOST_TOKENS, local_files_only=True)
        score("warm", ["up"])  # The tokenizer sets itself up in its first call, which no other may join.
    except Exception as error:
        advice = f"If its files are damaged, delete {folder.parents[1]} and install it again."
        raise PlainError(f"Its model does not load ({type(error).__name__}). {advice}") from error
    return score


def batches(texts: Sequence[str]) -> list[list[int]]:
    """Positions, grouped by length, because every text of a batch is padded to its longest."""
    ordered = sorted(range(len(texts)), key=lambda position: len(texts[position]))
    return [ordered[start : start + BATCH] for start in range(0, len(ordered), BATCH)]


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise PlainError(f"This Python has no {name}, which comes with Agent Zero.") from error


def _why_not_downloaded(error: Exception) -> str:
    """Not in the library's words, which can hold a proxy's address and login."""
    if getattr(error, "errno", None) == ENOSPC:
        return f"The disk is full. The model needs {MEGABYTES} MB in the Hugging Face cache."
    if isinstance(error, PermissionError):
        return "The Hugging Face cache cannot be written. Check its folder's permissions, or set HF_HOME."
    return (
        f"Hugging Face did not deliver the model ({type(error).__name__}). Check that this machine reaches "
        "the internet and that HF_HUB_OFFLINE is not set, then try again."
    )
