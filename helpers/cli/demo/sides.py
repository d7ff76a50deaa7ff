"""The two sides of the demo behind one interface. Building one opens the store in its folder."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from threading import Thread
from time import sleep

import faiss
import numpy as np
from langchain_community.docstore.in_memory import InMemoryDocstore
from langchain_community.vectorstores import FAISS
from langchain_core.embeddings import Embeddings

from ...core.outcomes import Unavailable
from ...runtime import Runtime
from ...store.environment import Environment, StorePolicy
from ...store.folder import INDEX
from ...store.records import Embedded, Model, Record
from ...store.store import Store

MODEL = Model("demo", "hash")
DIMENSION = 384
STORE = "default"

Contents = dict[str, tuple[str, bytes | None]]
"""Text and vector, by id."""
Embed = Callable[[str], list[float]]


def text_of(key: str) -> str:
    return f"Customer {key} " + "prefers a written summary of each change before it is made. " * 6


@cache
def vector_of(text: str) -> bytes:
    vector = np.frombuffer(hashlib.shake_128(text.encode()).digest(DIMENSION), np.int8).astype(np.float32)
    return bytes((vector / np.linalg.norm(vector)).tobytes())


class HashEmbeddings(Embeddings):
    def embed_query(self, text: str) -> list[float]:
        return list(np.frombuffer(vector_of(text), np.float32).tolist())

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [*map(self.embed_query, texts)]


class Plain:
    def __init__(self, root: Path) -> None:
        self._path = str(root / STORE)
        self._db = (
            # The pickle is one that this run wrote, in a folder of its own.
            FAISS.load_local(self._path, HashEmbeddings(), allow_dangerous_deserialization=True)
            if Path(self._path, INDEX).exists()
            else FAISS(HashEmbeddings(), faiss.IndexFlatIP(DIMENSION), InMemoryDocstore(), {})
        )

    def add(self, keys: Sequence[str]) -> None:
        self._db.add_texts([*map(text_of, keys)], [{"id": key} for key in keys], list(keys))
        self._db.save_local(self._path)

    def delete(self, keys: Sequence[str]) -> None:
        self._db.delete(list(keys))
        self._db.save_local(self._path)

    def contents(self) -> Contents:
        rows = self._db.index.reconstruct_n(0, self._db.index.ntotal)
        vectors = {
            key: rows[at].tobytes() for at, key in self._db.index_to_docstore_id.items() if at < len(rows)
        }
        found = self._db.get_by_ids(list(vectors))
        return {doc.metadata["id"]: (doc.page_content, vectors[doc.metadata["id"]]) for doc in found}

    async def recall(self, question: str, embed: Embed) -> list[str]:
        try:
            vector = await asyncio.to_thread(embed, question)
        except TimeoutError:
            return []
        return [document.metadata["id"] for document in self._db.similarity_search_by_vector(vector, 1)]

    def close(self) -> None:
        """Every write has saved everything."""


class Hardened:
    def __init__(self, root: Path) -> None:
        self.store = Store(STORE, root / STORE, Environment(partial(StorePolicy.under, root)))
        self.store.open(MODEL)

    def add(self, keys: Sequence[str]) -> None:
        records = [Record(key, text_of(key)) for key in keys]
        vectors = HashEmbeddings().embed_documents([record.text for record in records])
        self.store.commit(records, embedded=Embedded.of(MODEL, vectors, len(keys)))

    def delete(self, keys: Sequence[str]) -> None:
        self.store.commit(remove=keys)

    def undo_last_change(self) -> None:
        self.store.undo(self.store.history(1)[0].id)

    def checkpoint_nonstop(self) -> None:
        """The plugin rests between checkpoints. Without the rest, kills land in the middle of them."""

        def repeat() -> None:
            while True:
                self.store.checkpoint()
                sleep(0.001)

        Thread(target=repeat, daemon=True).start()

    def contents(self) -> Contents:
        return {key: (record.text, self.store.vector_of(key)) for key, record in self.store.all().items()}

    async def recall(self, question: str, embed: Embed, runtime: Runtime) -> list[str]:
        settings = runtime.settings()
        call = partial(runtime.bulkhead.run, "demo", STORE, partial(embed, question))
        try:
            vector = await runtime.memory.run(STORE, settings, call, deadline=settings.recall_deadline_sec)
            hits = self.store.search(Embedded.of(MODEL, [vector], 1), 1)
        except Unavailable:
            hits = self.store.search_words(question, 1)
        return [hit.record.id for hit in hits]

    def close(self) -> None:
        self.store.close()
