"""Both kinds of native store without a host, and the ports that the pipelines need."""

import asyncio
from itertools import count
from types import SimpleNamespace

import faiss
from langchain_community.docstore.in_memory import InMemoryDocstore
from langchain_community.vectorstores import FAISS
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from simpleeval import simple_eval

from helpers.core.features.patches import FEATURES
from helpers.core.outcomes import Outcome, Unavailable
from helpers.embedding.store_embedding import StoreEmbedding
from helpers.host.stores.handle import Handle
from helpers.host.stores.native_stores import native_store
from helpers.steps import Ports
from helpers.store.filters import compile_checked
from tests.harness.vectors import embed
from tests.unit.fakes import RecordedEvents, settings

DIMENSION = 384
NOW = "2026-03-02T10:00:00+00:00"


class WordEmbedder(Embeddings):
    def __init__(self):
        self.queries, self.documents = [], []
        self.is_down = False
        self.meanwhile = None
        """Called once, while documents are being embedded."""

    def embed_query(self, text):
        self.queries.append(text)
        return self._vectors([text])[0]

    def embed_documents(self, texts):
        self.documents += texts
        meanwhile, self.meanwhile = self.meanwhile, None
        if meanwhile:
            meanwhile()
        return self._vectors(texts)

    def _vectors(self, texts):
        if self.is_down:
            raise Unavailable(Outcome.FAILED, "connection refused")
        return [embed(text.encode().decode(), DIMENSION) for text in texts]  # As strict as a real one.


class StockDb(FAISS):
    def get_all_docs(self):
        return self.docstore._dict

    def get_by_ids(self, ids):
        return [self.docstore._dict[key] for key in ids if key in self.docstore._dict]

    async def aget_by_ids(self, ids):
        return self.get_by_ids(ids)


def evaluating(condition):
    def matches(metadata):
        try:
            return simple_eval(condition, names=metadata, functions={})
        except Exception:
            return False

    return matches


class Memory:
    """The few methods of the host's that a native store calls."""

    memory_subdir = "default"
    _numbers = count()

    def __init__(self, db):
        self.db, self.now = db, NOW

    def get_timestamp(self):
        return self.now

    def _get_comparator(self, condition):
        return compile_checked(condition, evaluating)

    async def insert_documents(self, docs):
        for doc in docs:
            area = doc.metadata.get("area") or "main"
            doc.metadata |= {"id": f"id{next(self._numbers)}", "timestamp": self.now, "area": area}
        return await self.db.aadd_documents(docs, ids=[doc.metadata["id"] for doc in docs])

    async def update_documents(self, docs):
        await self.db.adelete(ids := [doc.metadata["id"] for doc in docs])
        await self.db.aadd_documents(docs, ids=ids)

    async def delete_documents_by_ids(self, ids):
        if found := await self.db.aget_by_ids(ids):
            await self.db.adelete([doc.metadata["id"] for doc in found])
        return found


class Rig:
    def __init__(self, world=None):
        """With a `world` the ledger serves the store, and `stock` stands ready to succeed it."""
        self.embedder, self.events, self.secrets = WordEmbedder(), RecordedEvents(), {}
        self.memory = self.stock = Memory(
            StockDb(self.embedder, faiss.IndexFlatIP(DIMENSION), InMemoryDocstore(), {})
        )
        if world:
            self.store = world.open()
            models = SimpleNamespace(
                embedder=lambda model: self.embedder,
                embed=lambda model, texts: self.embedder.embed_documents(texts),
            )
            embedding = StoreEmbedding(self.store, models, _off_loop, lambda: 60)
            self.memory = Memory(Handle(self.store, embedding, _off_loop, self))

    async def open(self):
        return self.stock

    async def call(self, method, *args, **kwargs):
        return await getattr(self.stock.db, method)(*args, **kwargs)

    def ports(self, *off, **saved):
        chosen = settings(**{f"{name}_enabled": False for name in off}, **saved)
        store = native_store(self.memory, insert=self.memory.insert_documents)
        patches = frozenset(feature.id for feature in FEATURES if feature.id not in off)
        return Ports(store, chosen, patches, self.events, lambda: self.secrets, asyncio.to_thread)

    def seed(self, *texts, **metadata):
        documents = [Document(text, metadata=dict(metadata)) for text in texts]
        return asyncio.run(self.memory.insert_documents(documents))

    def memories(self):
        return {doc.page_content: doc.metadata for doc in self.memory.db.get_all_docs().values()}

    def texts(self):
        return sorted(doc.page_content for doc in self.memory.db.get_all_docs().values())


def _off_loop(lane, work):
    return asyncio.to_thread(work)
