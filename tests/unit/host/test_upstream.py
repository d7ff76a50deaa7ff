"""Each probe, on a `Memory` that has the fault and on one that has mended it."""

from types import SimpleNamespace

import pytest

from helpers.host import a0, upstream


class Faulty:
    _save_db_file = None

    async def search_similarity_threshold(self, query, limit, threshold, filter=""):
        return await self.db.asearch(query, k=limit)

    async def insert_documents(self, docs):
        return docs

    async def delete_documents_by_query(self, query, threshold, filter="", *, include_exact=False):
        similar = await self.search_similarity_threshold(query, 100, threshold)
        return similar + [doc for doc in self.db.get_all_docs().values() if query in self.matched(doc)]

    def matched(self, doc):
        return f"{doc.page_content} {doc.metadata}"


class Mended(Faulty):
    async def search_similarity_threshold(self, query, limit, threshold, filter=""):
        return await self.db.asearch(query[:2000], k=limit, fetch_k=self.db.index.ntotal)

    async def insert_documents(self, docs, delete_ids=()):
        return docs

    async def embed_query(self, query):
        return await self.db.embeddings.aembed_query(query)

    def matched(self, doc):
        return doc.page_content


@pytest.fixture(autouse=True)
def faiss_host(monkeypatch):
    monkeypatch.setattr(a0, "memory", lambda: SimpleNamespace(MyFaiss=None))


@pytest.mark.parametrize("patch", ["exact_filter", "embed_once", "query_fit", "atomic_consolidation"])
def test_a_patch_is_needed_until_the_host_has_mended_its_fault(patch):
    assert upstream.why_unneeded(patch, Faulty) is None
    assert "host" in upstream.why_unneeded(patch, Mended)


@pytest.mark.parametrize(
    ("folders", "needed"), [(lambda _, own: own.append("x"), True), (lambda _, own: [], False)]
)
def test_project_isolation_is_needed_while_the_host_adds_to_the_agents_list(monkeypatch, folders, needed):
    monkeypatch.setattr(a0, "memory", lambda: SimpleNamespace(get_knowledge_subdirs_by_memory_subdir=folders))
    assert (upstream.why_unneeded("project_isolation", Faulty) is None) is needed


def test_a_fingerprint_follows_the_code_and_not_its_comments():
    def plain():
        def recall(found):
            return found[:5]

        return recall

    def commented():
        def recall(found):
            # The best few.
            return found[:5]

        return recall

    def changed():
        def recall(found):
            return found[:6]

        return recall

    prints = [upstream.fingerprint(make()) for make in (plain, commented, changed)]
    assert prints[0] == prints[1] != prints[2]
    assert not upstream.is_known_recall(plain()) and not upstream.is_known_recall(len)
