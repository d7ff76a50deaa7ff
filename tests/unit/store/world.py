"""A folder of stores with a fake clock and embedder, and a loader that treats the files as stock does."""

import hashlib
import json
import shutil
from dataclasses import replace

import faiss
import numpy as np
from langchain_community.docstore.in_memory import InMemoryDocstore
from langchain_community.vectorstores import FAISS
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings

from helpers.core.events import Problem, Recovered
from helpers.core.outcomes import Fault, FaultKind, Outcome, Unavailable
from helpers.store.environment import Environment, StorePolicy
from helpers.store.records import Embedded, Model, Record
from helpers.store.store import Store
from tests.unit.fakes import FakeClock, RecordedEvents

OLD, NEW = Model("test", "old"), Model("test", "new")
DAY = 86_400


class FakeEmbedders:
    def __init__(self):
        self.dimensions = {OLD: 16, NEW: 24}
        self.down, self.missing, self.refused = set(), set(), set()
        self.aliases, self.odd_answers = {}, {}
        self.length = 1
        self.requests = []

    def vector(self, model, text):
        seed = hashlib.sha256(ascii((model, self.aliases.get((model, text), text))).encode()).digest()
        vector = np.random.default_rng(list(seed)).normal(size=self.dimensions[model])
        return (self.length * vector / np.linalg.norm(vector)).astype(np.float32)

    def has(self, model):
        return model not in self.missing

    def embed(self, model, texts):
        self.requests.append((model, texts))
        if model in self.down:
            raise Unavailable(Outcome.FAILED, "connection refused", Fault(FaultKind.UNREACHABLE, "refused"))
        if model in self.refused or self.refused & set(texts):
            raise Unavailable(Outcome.REJECTED, "bad input", Fault(FaultKind.BAD_INPUT, "bad input"))
        return [self.odd_answers.get(text) or self.vector(model, text) for text in texts]

    def embedded(self, model, texts):
        return Embedded.of(model, [self.vector(model, text) for text in texts], len(texts))

    def texts_sent(self, model):
        return [text for asked, texts in self.requests if asked == model for text in texts]


def record(key, text, **metadata):
    return Record(key, text, {"area": "main", "id": key, **metadata})


def facts(count, start=0):
    return {f"id{n}": f"Fact number {n}." for n in range(start, start + count)}


def texts(store):
    return {key: found.text for key, found in store.all().items()}


class World:
    def __init__(self, root):
        self.root, self.path = root, root / "usr/memory/default"
        self.clock, self.events, self.embedders = FakeClock(), RecordedEvents(), FakeEmbedders()
        self.policy = StorePolicy.under(root)
        self.env = Environment(lambda: self.policy, self.events, self.clock, self.now)
        self._opened, self._images = [], 0

    def now(self):
        return 1.9e9 + self.clock.now

    def configure(self, **changes):
        self.policy = replace(self.policy, **changes)

    def open(self, path=None, model=OLD):
        store = Store("default", path or self.path, self.env)
        self._opened.append(store)
        store.open(model, self.embedders)
        return store

    def filled(self, content):
        """A closed store whose checkpoint is up to date."""
        store = self.open()
        self.put(store, content)
        store.close()

    def put(self, store, content, remove=(), **metadata):
        self.clock.now += 1
        embedded = self.embedders.embedded(store.serving_model(), list(content.values())) if content else None
        return store.commit(
            [record(key, text, **metadata) for key, text in content.items()], remove, embedded
        )

    def find(self, store, text, limit=1, **options):
        return store.search(self.embedders.embedded(store.serving_model(), [text]), limit, **options)

    def drain(self, store):
        for _ in range(1000):
            if not store._sessions.backfill.step():
                return
        raise AssertionError("the background work never ends")

    def verified(self, store):
        """The store's texts, once every one of them is proved to sit under its own vector."""
        self.drain(store)
        for key, text in texts(store).items():
            hits = self.find(store, text, len(store), floor=0.999)
            assert key in {hit.record.id for hit in hits} and {hit.record.text for hit in hits} == {text}
        return texts(store)

    def image(self, path=None):
        """A copy of the folder as a kill at this moment would leave it."""
        self._images += 1
        return shutil.copytree(path or self.path, self.root / f"image{self._images}")

    def problems(self, kind):
        return [problem for problem in self.events.of(Problem) if problem.kind == kind]

    def is_open(self, kind):
        said = [event for event in self.events.of(Problem | Recovered) if event.kind == kind]
        return bool(said) and isinstance(said[-1], Problem)

    def quarantined(self):
        return sorted(self.policy.quarantine_dir.glob("*"))

    def stock(self, path=None, model=OLD):
        return Stock(path or self.path, self.embedders, model)

    def close(self):
        for store in self._opened:
            if session := store._sessions.session:
                session.close()


class _Model(Embeddings):
    def __init__(self, embedders, model):
        self.embedders = embedders
        self.embed = lambda text: embedders.vector(model, text).tolist()

    def embed_query(self, text):
        return self.embed(text)

    def embed_documents(self, texts):
        assert self.embedders.refused.isdisjoint(texts), "stock fails on a text that the model refuses"
        return [self.embed(text) for text in texts]


class Stock:
    """Real langchain and FAISS, under Agent Zero's rules for loading: the wipe and the re-index included."""

    def __init__(self, path, embedders, model):
        self.path, self.model = path, _Model(embedders, model)
        label = {"model_provider": model.provider, "model_name": model.name}
        checksum, named, carried = path / "index.faiss.sha256", path / "embedding.json", {}
        if (path / "index.faiss").exists() and (
            not checksum.exists() or checksum.read_text() == self._hash()
        ):
            self.db = FAISS.load_local(path, self.model, allow_dangerous_deserialization=True)
            if named.exists() and json.loads(named.read_text()) == label:
                return
            carried = self.db.docstore._dict
        self.db = FAISS(self.model, faiss.IndexFlatIP(embedders.dimensions[model]), InMemoryDocstore(), {})
        if carried:
            self.db.add_documents(list(carried.values()), ids=list(carried))
        self.save()
        named.write_text(json.dumps(label))

    def _hash(self):
        return hashlib.sha256((self.path / "index.faiss").read_bytes()).hexdigest()

    def save(self):
        self.db.save_local(self.path)
        (self.path / "index.faiss.sha256").write_text(self._hash())

    def put(self, content, remove=(), **metadata):
        if gone := [key for key in (*remove, *content) if key in self.db.docstore._dict]:
            self.db.delete(gone)
        if content:
            docs = [
                Document(text, metadata=record(key, text, **metadata).metadata)
                for key, text in content.items()
            ]
            self.db.add_documents(docs, ids=list(content))
        self.save()
        return self

    def verified(self):
        found = {key: doc.page_content for key, doc in self.db.docstore._dict.items()}
        assert sorted(self.db.index_to_docstore_id.values()) == sorted(found)
        assert self.db.index.ntotal == len(found)
        for position, key in self.db.index_to_docstore_id.items():
            assert np.allclose(self.db.index.reconstruct(position), self.model.embed(found[key]))
        return found


def flip(path, at=0.5):
    data = bytearray(path.read_bytes())
    data[data.index(at) if isinstance(at, bytes) else int(len(data) * at)] ^= 0x01
    path.write_bytes(data)


HARMS = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "emptied": lambda path: path.write_bytes(b""),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "flipped": flip,
    "missing": lambda path: path.unlink(),
}
