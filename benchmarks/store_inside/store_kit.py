"""Shared by the measurements, which run inside the host process."""

import random
import zlib

import faiss
import models
import numpy as np
from langchain_community.docstore.in_memory import InMemoryDocstore
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from plugins._memory.helpers import memory as host
from plugins._memory.helpers.memory import Memory

from helpers import files, kvp

DIMENSION = 384
WORDS = ["".join(random.Random(n).choices("etaoinshrdlucmfwyp", k=3 + n % 6)) for n in range(20_000)]


def text(number):
    """About 400 characters, with common and rare words."""
    rng = random.Random(number)
    return f"Memory {number}: " + " ".join(WORDS[int(len(WORDS) ** rng.random()) - 1] for _ in range(60))


def vector(content):
    values = np.random.default_rng(zlib.crc32(content.encode())).standard_normal(DIMENSION, np.float32)
    return values / np.linalg.norm(values)


class InstantModel(Embeddings):
    model_name = "instant"

    def embed_query(self, text):
        return vector(text).tolist()

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def use_instant_model():
    models._get_litellm_embedding = lambda *arguments, **options: InstantModel()
    host.reload()


def area():
    return kvp.get_runtime("memory_hardening.plugin").stores


def write_stock_store(subdir, size, embed=vector):
    """The files that stock has after `size` inserts, one in twenty a solution."""
    docs, index = {}, faiss.IndexFlatIP(DIMENSION)
    for number in range(size):
        key = f"m{number:09d}"
        metadata = {
            "area": "main" if number % 20 else "solutions",
            "id": key,
            "timestamp": Memory.get_timestamp(),
        }
        docs[key] = Document(text(number), id=key, metadata=metadata)
    index.add(np.array([embed(doc.page_content) for doc in docs.values()], np.float32))
    db = host.MyFaiss(InstantModel(), index, InMemoryDocstore(docs), dict(enumerate(docs)))
    db.save_local(folder := host.abs_db_dir(subdir))
    Memory._write_index_hash(folder)
    config = Memory._get_embedding_config()
    label = f'{{"model_provider": "{config.provider}", "model_name": "{config.name}"}}'
    files.write_file(f"{folder}/embedding.json", label)


async def open_store(subdir):
    return await Memory.get_by_subdir(subdir, preload_knowledge=False)
