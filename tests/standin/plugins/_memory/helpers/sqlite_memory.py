"""The shape of the built-in memory after v2.6, which `become_newer` gives to `memory.py`.

Its store is one SQLite file. It reads `index.pkl` once, and only if every document has a row. It embeds all
or nothing, through the cache, and filters the 20 nearest.
"""

import asyncio
import json
import pickle
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import models
import numpy as np
from langchain.embeddings import CacheBackedEmbeddings
from langchain.storage import LocalFileStore
from langchain_core.documents import Document

from helpers import files


class SqliteStore:
    def __init__(self, folder, model, namespace):
        self._file, self.embedding_function = folder / "memory.sqlite3", model
        cache = LocalFileStore(files.get_abs_path("tmp/memory/embeddings"))
        self._cached = CacheBackedEmbeddings.from_bytes_store(model, cache, namespace=namespace)
        folder.mkdir(parents=True, exist_ok=True)
        self._file.touch()
        if not self._file.stat().st_size:
            self.put(_pickled(folder / "index.pkl"))

    def _rows(self):
        with closing(sqlite3.connect(self._file)) as db:
            rows = db.execute("SELECT id, text, metadata, vector FROM docs").fetchall()
        return [
            (Document(text, id=key, metadata=json.loads(data)), vector) for key, text, data, vector in rows
        ]

    def get_all_docs(self):
        return {doc.id: doc for doc, _ in self._rows()}

    def get_by_ids(self, ids):
        return [doc for doc, _ in self._rows() if doc.id in ids]

    def put(self, docs, *, delete_ids=()):
        vectors = self._cached.embed_documents([doc.page_content for doc in docs])
        if len({*map(len, vectors)}) > 1:
            raise ValueError("The vectors differ in length.")
        with closing(sqlite3.connect(self._file)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS docs (id TEXT PRIMARY KEY, text, metadata, vector)")
            db.executemany("DELETE FROM docs WHERE id = ?", zip(delete_ids))
            for doc, vector in zip(docs, vectors, strict=True):
                row = doc.metadata["id"], doc.page_content, json.dumps(doc.metadata), json.dumps(vector)
                db.execute("INSERT INTO docs VALUES (?, ?, ?, ?)", row)

    async def adelete(self, ids):
        self.put([], delete_ids=ids)

    def search(self, query, limit, keep):
        scored = [(doc, float(np.dot(query, json.loads(vector)))) for doc, vector in self._rows()]
        nearest = sorted(scored, key=lambda hit: -hit[1])[: 20 if keep else limit]
        return [hit for hit in nearest if not keep or keep(hit[0].metadata)][:limit]


def _pickled(path):
    if not path.exists():
        return []
    docstore, rows = pickle.loads(path.read_bytes())
    if sorted(rows.values()) != sorted(docstore._dict):
        raise ValueError("The old store's rows and documents differ.")
    return list(docstore._dict.values())


def become_newer(module):
    """`module` is the `globals()` of `memory.py`."""
    memory = module["Memory"]

    def initialize(log_item, model_config, memory_subdir, in_memory=False):
        provider, name = model_config.provider, model_config.name
        model = models.get_embedding_model(provider, name, **model_config.build_kwargs())
        namespace = re.sub(r"[^\w.-]", "_", f"{provider}_{name}")
        return SqliteStore(Path(module["abs_db_dir"](memory_subdir)), model, namespace), False

    async def embed_query(self, query):
        return await self.db.embedding_function.aembed_query(query)

    async def search_similarity_threshold_with_scores(
        self, query, limit, threshold, filter="", embedding=None
    ):
        keep = memory._get_comparator(filter) if filter else None
        hits = self.db.search(embedding or await self.embed_query(query), limit, keep)
        return [(doc, score) for doc, cosine in hits if (score := (cosine + 1) / 2) >= threshold]

    async def search_similarity_threshold(self, query, limit, threshold, filter="", embedding=None):
        hits = await self.search_similarity_threshold_with_scores(query, limit, threshold, filter, embedding)
        return [doc for doc, _ in hits]

    async def insert_documents(self, docs, *, delete_ids=()):
        for doc in docs:
            area = doc.metadata.get("area") or "main"
            doc.metadata.update(id=self._generate_doc_id(), timestamp=self.get_timestamp(), area=area)
        await asyncio.to_thread(self.db.put, docs, delete_ids=delete_ids)
        return module["_ids"](docs)

    async def update_documents(self, docs):
        await asyncio.to_thread(self.db.put, docs, delete_ids=module["_ids"](docs))
        return module["_ids"](docs)

    async def delete_documents_by_ids(self, ids, *, cascade=False, filter=""):
        found = self.db.get_by_ids(ids)
        await self.db.adelete(ids)
        return found

    memory.initialize = staticmethod(initialize)
    for method in (
        embed_query,
        search_similarity_threshold_with_scores,
        search_similarity_threshold,
        insert_documents,
        update_documents,
        delete_documents_by_ids,
    ):
        setattr(memory, method.__name__, method)
    del module["MyFaiss"], memory._save_db_file, memory._write_index_hash
