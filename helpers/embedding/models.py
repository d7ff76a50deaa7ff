"""One model instance for each embedding configuration, however many stores use it."""

from collections.abc import Callable, Mapping
from json import dumps
from threading import Lock
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from langchain_core.embeddings import Embeddings

from ..store.records import Model

T = TypeVar("T")
Build = Callable[[Model, Mapping[str, Any]], Embeddings]


class SharedModel(Embeddings):
    """Built at first need, so that a store opens even when its model cannot be made."""

    def __init__(self, model: Model, options: Mapping[str, Any], build: Build) -> None:
        self._model, self._options, self._build = model, options, build
        self._lock = Lock()
        self._built: Embeddings | None = None
        self._warm = False

    def __getattr__(self, name: str) -> Any:
        if self._built is None and name in ("model_name", "kwargs"):
            return self._model.name if name == "model_name" else self._options
        return getattr(self._built, name)

    def built(self) -> Embeddings:
        if built := self._built:
            return built
        with self._lock:
            self._built = built = self._built or self._build(self._model, self._options)
            return built

    def forget_if_remote(self) -> None:
        """A client of a remote model is cheap, and keeps the API key that it was built with."""
        if _is_remote(self._built):
            self._built = None

    def embed_query(self, text: str) -> list[float]:
        return self._call(lambda model: model.embed_query(text))

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._call(lambda model: model.embed_documents(texts))

    def _call(self, use: Callable[[Embeddings], T]) -> T:
        model = self.built()
        if self._warm or _is_remote(model):
            return use(model)
        # A Hugging Face tokenizer sets itself up in its first call, which no other may join.
        with self._lock:
            result, self._warm = use(model), True
            return result


def _is_remote(model: object) -> bool:
    return hasattr(model, "kwargs")


class SharedModels:
    """A model lives as long as a store refers to it."""

    def __init__(self, build: Build) -> None:
        self._build = build
        self._lock = Lock()
        self._models: WeakValueDictionary[tuple[Model, str], SharedModel] = WeakValueDictionary()

    def __len__(self) -> int:
        return len(self._models)

    def get(self, model: Model, options: Mapping[str, Any]) -> SharedModel:
        key = (model, dumps(options, sort_keys=True, default=str))
        with self._lock:
            return self._models.setdefault(key, SharedModel(model, options, self._build))

    def forget_remote(self) -> None:
        with self._lock:
            for shared in list(self._models.values()):
                shared.forget_if_remote()


class StoreModels:
    """One store's guarded embedders: the configured one and, during a swap, the one before it."""

    def __init__(self, shared: SharedModels, guard: Callable[[Embeddings], Embeddings]) -> None:
        self._shared, self._guard = shared, guard
        self._guarded: dict[Model, Embeddings] = {}
        self._current: tuple[Model, Mapping[str, Any]] | None = None

    def use(self, model: Model, options: Mapping[str, Any]) -> None:
        self._guarded[model] = self._guard(self._shared.get(model, options))
        self._current = (model, options)

    def keep_only(self, old: Model | None) -> None:
        wanted = (old, self._current and self._current[0])
        self._guarded = {model: found for model, found in self._guarded.copy().items() if model in wanted}

    def _options_for(self, model: Model) -> Mapping[str, Any] | None:
        """After a restart only an old model's name is known, and text must not go to a guessed server."""
        if self._current and self._current[0].provider == model.provider:
            return self._current[1]
        return {} if model.provider == "huggingface" else None

    def has(self, model: Model) -> bool:
        return model in self._guarded or self._options_for(model) is not None

    def embedder(self, model: Model) -> Embeddings:
        if (found := self._guarded.get(model)) is None:
            options = self._options_for(model)
            if options is None:
                raise LookupError(f"the embedding model {model} is no longer configured")
            found = self._guarded[model] = self._guard(self._shared.get(model, options))
        return found

    def embed(self, model: Model, texts: list[str]) -> list[list[float]]:
        return self.embedder(model).embed_documents(texts)
