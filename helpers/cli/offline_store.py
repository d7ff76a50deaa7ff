"""A store that a command has opened, as the recall pipeline needs it. It never uses the network."""

import asyncio
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from importlib import import_module
from math import inf
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

from langchain_core.embeddings import Embeddings

from ..core.outcomes import Outcome, Unavailable
from ..embedding.store_embedding import StoreEmbedding
from ..host.stores.handle import Handle
from ..host.stores.native_stores import native_store
from ..store import embedding_cache
from ..store.protocol import NativeStore
from ..store.records import Model
from ..store.store import Store

LOCAL = "sentence-transformers/"
"""With the provider `huggingface`, how the host tells a model that runs on this machine."""


class LocalEmbedder(Embeddings):
    """It reads the host's cache of vectors, which spares it the long memories' passages."""

    def __init__(self, model: Model, cache: Path, dimension: int) -> None:
        if model.provider != "huggingface" or not model.name.startswith(LOCAL):
            raise _unavailable(f"only Agent Zero can ask {model}; the plugin's dashboard explains with it")
        try:
            build = import_module("sentence_transformers").SentenceTransformer
        except ImportError:
            raise _unavailable("this Python has no sentence-transformers; Agent Zero's has") from None
        try:
            self._model = build(model.name.removeprefix(LOCAL), local_files_only=True)
        except Exception as error:
            raise _unavailable(f"{model.name} does not load from the Hugging Face cache") from error
        self.model = SimpleNamespace(model=self._model)
        """As deep as in the host, where `query_limit` looks for how much the model reads."""
        self._named, self._cache, self._dimension = model, cache, dimension

    def embed_query(self, text: str) -> list[float]:
        return self._encode([text])[0]

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        cached = [embedding_cache.get(self._cache, self._named, text, self._dimension) for text in texts]
        fresh = iter(self._encode([text for text, vector in zip(texts, cached, strict=True) if not vector]))
        return [vector or next(fresh) for vector in cached]

    def _encode(self, texts: list[str]) -> list[list[float]]:
        return self._model.encode(texts, show_progress_bar=False).tolist() if texts else []


def offline_store(store: Store, embedder: Embeddings | None) -> NativeStore:
    """Without an `embedder`, only its keywords may be searched."""

    def off_loop(lane: str, work: Callable[[], Any]) -> Any:
        return asyncio.to_thread(work)

    models: Any = SimpleNamespace(
        embedder=lambda model: embedder,
        embed=lambda model, texts: embedder and embedder.embed_documents(texts),
    )
    handle = Handle(store, StoreEmbedding(store, models, off_loop, lambda: inf), off_loop, cast(Any, None))
    return native_store(
        SimpleNamespace(db=handle, memory_subdir=store.name, get_timestamp=_now, _get_comparator=_by_area)
    )


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _by_area(condition: str) -> Callable[[Mapping[str, Any]], bool]:
    """Recall's own filters, which are comparisons of the area joined by `or`. Others need the host."""
    tests = re.findall(r"area ([=!])= '(\w+)'", condition)
    return lambda metadata: any((metadata.get("area") == area) == (sign == "=") for sign, area in tests)


def _unavailable(reason: str) -> Unavailable:
    return Unavailable(Outcome.FAILED, reason)
