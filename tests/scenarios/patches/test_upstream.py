from helpers.core.features.patches import FEATURES

MENDED_UPSTREAM = """
async def _search(self, query, limit, threshold, filter=""):
    keep = Memory._get_comparator(filter) if filter else None
    options = {"score_threshold": threshold, "filter": keep, "fetch_k": self.db.index.ntotal}
    return await self.db.asearch(query[:2000], "similarity_score_threshold", k=limit, **options)


def get_knowledge_subdirs_by_memory_subdir(memory_subdir, default):
    return list(default)


async def _insert(self, docs, delete_ids=(), insert=Memory.insert_documents):
    return await insert(self, docs)


def _exact(self, query, filter, skip_ids):
    return [doc for doc in self.db.get_all_docs().values() if query in doc.page_content]


Memory._find_exact_query_docs = _exact
Memory.search_similarity_threshold = _search
Memory.insert_documents = _insert
Memory.embed_query = lambda self, query: self.db.embeddings.aembed_query(query)
"""


def test_patches_step_aside_where_upstream_has_mended_the_fault(real_host):
    def statuses():
        patches = real_host.stats()["patches"]
        return {
            feature.id: patches[feature.id]["status"]
            for feature in FEATURES
            if feature.id != "quality_report"
        }

    real_host.start()
    assert set(statuses().values()) == {"applied"}

    source = real_host.root / "plugins/_memory/helpers/memory.py"
    stock = source.read_text()
    try:
        real_host.write(source, stock + MENDED_UPSTREAM)
        real_host.purge(bundled=True)
        assert real_host.chat().say("Hello.").clean
        aside = {name for name, status in statuses().items() if status == "stepped_aside"}
    finally:
        real_host.write(source, stock)
    assert aside == {
        "exact_filter",
        "embed_once",
        "query_fit",
        "project_isolation",
        "atomic_consolidation",
    }
