"""The built-in store, faults included: it loads on the caller's loop, saves in place, takes no lock,
deletes before it embeds, filters after ranking, and starts empty when the checksum is wrong."""

import hashlib
import json
import re
import uuid
from datetime import UTC, datetime
from enum import Enum
from pathlib import Path
from typing import ClassVar

import faiss
import models
from langchain.embeddings import CacheBackedEmbeddings
from langchain.storage import InMemoryByteStore, LocalFileStore
from langchain_community.docstore.in_memory import InMemoryDocstore
from langchain_community.vectorstores import FAISS
from langchain_community.vectorstores.utils import DistanceStrategy
from langchain_core.documents import Document
from plugins._model_config.helpers import model_config
from simpleeval import simple_eval

from helpers import files, plugins, projects

ALLOWED_FILTER = re.compile(r"""[\w \t.,:+'"=<>!()\[\]-]{1,512}""", re.ASCII)


class MyFaiss(FAISS):
    def get_all_docs(self):
        return self.docstore._dict

    def get_by_ids(self, ids, /):
        found = map(self.get_all_docs().get, ids if isinstance(ids, list) else [ids])
        return [doc for doc in found if doc]

    async def aget_by_ids(self, ids, /):
        return self.get_by_ids(ids)


class Memory:
    Area = Enum("Area", {"MAIN": "main", "FRAGMENTS": "fragments", "SOLUTIONS": "solutions"})
    index: ClassVar[dict] = {}

    def __init__(self, db, memory_subdir):
        self.db = db
        self.memory_subdir = memory_subdir

    @staticmethod
    def _get_embedding_config(agent=None):
        return model_config.get_embedding_model_config_object(agent)

    @staticmethod
    async def get(agent):
        subdir = get_agent_memory_subdir(agent)
        if subdir not in Memory.index:
            line = agent.context.log.log(type="util", heading=f"Initializing VectorDB in '/{subdir}'")
            Memory.index[subdir], _ = Memory.initialize(
                line, Memory._get_embedding_config(agent), subdir, False
            )
            await Memory(Memory.index[subdir], subdir).preload_knowledge(
                line, agent.config.knowledge_subdirs, subdir
            )
        return Memory(Memory.index[subdir], subdir)

    @staticmethod
    async def get_by_subdir(memory_subdir, log_item=None, preload_knowledge=True):
        if memory_subdir not in Memory.index:
            Memory.index[memory_subdir], _ = Memory.initialize(
                log_item=log_item,
                model_config=Memory._get_embedding_config(),
                memory_subdir=memory_subdir,
                in_memory=False,
            )
        return Memory(Memory.index[memory_subdir], memory_subdir)

    @staticmethod
    async def reload(agent):
        Memory.index.pop(get_agent_memory_subdir(agent), None)
        return await Memory.get(agent)

    @staticmethod
    def initialize(log_item, model_config, memory_subdir, in_memory=False):
        folder = Path(abs_db_dir(memory_subdir))
        folder.mkdir(parents=True, exist_ok=True)
        embedder = CacheBackedEmbeddings.from_bytes_store(
            models.get_embedding_model(
                model_config.provider, model_config.name, **model_config.build_kwargs()
            ),
            InMemoryByteStore() if in_memory else LocalFileStore(files.get_abs_path("tmp/memory/embeddings")),
            namespace=re.sub(r"[^\w.-]", "_", f"{model_config.provider}_{model_config.name}"),
        )
        scoring = {
            "distance_strategy": DistanceStrategy.COSINE,
            "relevance_score_fn": Memory._cosine_normalizer,
        }
        label = {"model_provider": model_config.provider, "model_name": model_config.name}
        label_file = folder / "embedding.json"
        docs = {}
        if (folder / "index.faiss").exists() and Memory._verify_index_hash(folder):
            db = MyFaiss.load_local(folder, embedder, allow_dangerous_deserialization=True, **scoring)
            if label_file.exists() and label.items() <= json.loads(label_file.read_text()).items():
                return db, False
            docs = db.get_all_docs()
        vectors = faiss.IndexFlatIP(len(embedder.embed_query("example")))
        db = MyFaiss(embedder, vectors, InMemoryDocstore(), {}, **scoring)
        if docs:
            db.add_documents(list(docs.values()), ids=list(docs))
        Memory._save_db_file(db, memory_subdir)
        label_file.write_text(json.dumps(label))
        return db, True

    async def preload_knowledge(self, log_item, kn_dirs, memory_subdir):
        """The stand-in imports no knowledge files."""

    def get_document_by_id(self, id):
        return self.db.get_by_ids(id)[0]

    async def search_similarity_threshold(self, query, limit, threshold, filter=""):
        keep = Memory._get_comparator(filter) if filter else None
        return await self.db.asearch(
            query, search_type="similarity_score_threshold", k=limit, score_threshold=threshold, filter=keep
        )

    async def search_similarity_threshold_with_scores(self, query, limit, threshold, filter=""):
        keep = Memory._get_comparator(filter) if filter else None
        return await self.db.asimilarity_search_with_relevance_scores(
            query, k=limit, score_threshold=threshold, filter=keep
        )

    async def insert_text(self, text, metadata=None):
        return (await self.insert_documents([Document(text, metadata=dict(metadata or {}))]))[0]

    async def insert_documents(self, docs):
        for doc in docs:
            area = doc.metadata.get("area") or "main"
            doc.metadata.update(id=self._generate_doc_id(), timestamp=self.get_timestamp(), area=area)
        if docs:
            await self.db.aadd_documents(documents=docs, ids=_ids(docs))
            self._save_db()
        return _ids(docs)

    async def update_documents(self, docs):
        await self.db.adelete(ids=_ids(docs))
        await self.db.aadd_documents(documents=docs, ids=_ids(docs))
        self._save_db()
        return _ids(docs)

    async def delete_documents_by_query(
        self, query, threshold, filter="", *, include_exact=False, cascade=False
    ):
        docs = await self.search_similarity_threshold(query, limit=100, threshold=threshold, filter=filter)
        if include_exact:
            docs += self._find_exact_query_docs(query, filter, set(_ids(docs)))
        return await self._delete(docs)

    async def delete_documents_by_ids(self, ids, *, cascade=False, filter=""):
        return await self._delete(await self.db.aget_by_ids(ids))

    async def _delete(self, docs):
        if docs:
            await self.db.adelete(ids=_ids(docs))
            self._save_db()
        return docs

    def _find_exact_query_docs(self, query, filter, skip_ids):
        keep = Memory._get_comparator(filter or "True")
        candidates = (
            doc for id, doc in self.db.get_all_docs().items() if id not in skip_ids and keep(doc.metadata)
        )
        return [
            doc for doc in candidates if query.casefold() in f"{doc.page_content} {doc.metadata}".casefold()
        ]

    def _generate_doc_id(self):
        return uuid.uuid4().hex[:10]

    def _save_db(self):
        Memory._save_db_file(self.db, self.memory_subdir)

    @staticmethod
    def _save_db_file(db, memory_subdir):
        db.save_local(abs_db_dir(memory_subdir))
        Memory._write_index_hash(abs_db_dir(memory_subdir))

    @staticmethod
    def _write_index_hash(abs_dir):
        Path(abs_dir, "index.faiss.sha256").write_text(_checksum(abs_dir))

    @staticmethod
    def _verify_index_hash(abs_dir):
        recorded = Path(abs_dir, "index.faiss.sha256")
        return not recorded.exists() or recorded.read_text(errors="replace").strip() == _checksum(abs_dir)

    @staticmethod
    def _get_comparator(condition):
        def keep(metadata):
            try:
                return ALLOWED_FILTER.fullmatch(condition) and simple_eval(
                    condition, names=metadata, functions={}
                )
            except Exception:
                return False

        return keep

    @staticmethod
    def _cosine_normalizer(cosine):
        return min(max((cosine + 1) / 2, 0), 1)

    @staticmethod
    def format_docs_plain(docs):
        fields = ({**doc.metadata, "Content": doc.page_content} for doc in docs)
        return ["\n".join(f"{key}: {value}" for key, value in doc.items()) for doc in fields]

    @staticmethod
    def get_timestamp():
        return datetime.now(UTC).isoformat(timespec="seconds")


def _ids(docs):
    return [doc.metadata["id"] for doc in docs]


def _checksum(folder):
    return hashlib.sha256(Path(folder, "index.faiss").read_bytes()).hexdigest()


def reload():
    Memory.index = {}


def abs_db_dir(memory_subdir):
    if memory_subdir.startswith("projects/"):
        return projects.get_project_meta(memory_subdir.removeprefix("projects/"), "memory")
    return files.get_abs_path("usr/memory", memory_subdir)


def get_agent_memory_subdir(agent):
    config = plugins.get_plugin_config("_memory", agent)
    if config["project_memory_isolation"] and (project := projects.get_context_project_name(agent.context)):
        return f"projects/{project}"
    return config["agent_memory_subdir"] or "default"


def get_existing_memory_subdirs():
    named = [folder.name for folder in (files.ROOT / "usr/memory").glob("*/")]
    indexes = (files.ROOT / "usr/projects").glob("*/.a0proj/memory/index.faiss")
    return list(
        dict.fromkeys(["default", *named, *(f"projects/{index.parents[2].name}" for index in indexes)])
    )
