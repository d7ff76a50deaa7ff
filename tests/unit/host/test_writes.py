"""The wrappers around consolidation and the knowledge import, on fakes that call as the host does."""

import asyncio
from dataclasses import dataclass, field
from enum import Enum
from types import SimpleNamespace

import pytest
from langchain_core.documents import Document

from helpers.core.events import Problem
from helpers.guards.work import current_work
from helpers.host import a0
from helpers.host.hot_patches import HotPatches
from helpers.host.knowledge import Knowledge
from helpers.host.registry import PatchRegistry
from helpers.host.write.changes import Changes
from helpers.host.write.consolidation import Consolidation
from helpers.host.write.forgetting import Forgetting
from helpers.runtime import Runtime
from helpers.store.records import MAX_TEXT_CHARS
from helpers.write.jobs import Job
from tests.unit import native_stores
from tests.unit.fakes import settings
from tests.unit.write.test_pipeline import MERGED, OLD

NEW = "The project uses Postgres version 16."
Action = Enum("Action", {"MERGE": "merge", "UPDATE": "update", "SKIP": "skip"})


@dataclass
class Decision:
    action: Action
    memories_to_remove: list = field(default_factory=list)
    memories_to_update: list = field(default_factory=list)
    new_memory_content: str = ""


@pytest.fixture
def host(ledger, tmp_path, monkeypatch):
    class Memory(native_stores.Memory):
        @staticmethod
        async def get(agent):
            return Memory(ledger.memory.db)

        async def insert_text(self, text, metadata):
            return (await self.insert_documents([Document(text, metadata=metadata)]))[0]

        async def delete_documents_by_query(self, query, threshold, filter=""):
            raise AssertionError("the patches do this")

        async def preload_knowledge(self, log_item, folders, subdir):
            host.manifest = importer.load_knowledge(log_item, folders[0], {})
            for entry in host.manifest.values():
                entry["ids"] = await self.insert_documents(entry["documents"])

    class Consolidator:
        agent, config = None, SimpleNamespace()

        async def process_new_memory(self, text, area, metadata):
            memory = await Memory.get(None)
            shown = SimpleNamespace(new_memory=text, similar_memories=[*memory.db.get_all_docs().values()])
            try:
                decision = await self._analyze_memory_consolidation(shown)
                if decision.action is Action.SKIP:
                    return {"success": await memory.insert_text(text, metadata)}
                return {"success": await self._apply_consolidation_result(decision, area)}
            except TimeoutError:
                return {"success": False}

        async def _analyze_memory_consolidation(self, context):
            await asyncio.sleep(0)
            return host.decide([doc.metadata["id"] for doc in context.similar_memories])

        async def _apply_consolidation_result(self, decision, area):
            memory = await Memory.get(None)
            await memory.delete_documents_by_ids(decision.memories_to_remove)
            return [await memory.insert_text(decision.new_memory_content, {"area": area})]

    def load_knowledge(log_item, folder, index):
        texts = {str(path): path.read_text() for path in sorted(tmp_path.glob("*.md"))}
        return {
            path: {"state": "changed", "checksum": "x", "documents": [Document(text)]}
            for path, text in texts.items()
        }

    importer = SimpleNamespace(load_knowledge=load_knowledge, get_projects_parent_folder=lambda: "/projects")
    module = SimpleNamespace(
        Memory=Memory, get_knowledge_subdirs_by_memory_subdir=lambda name, own: own.append(f"/{name}") or own
    )
    for name, value in {
        "memory": module,
        "consolidator": Consolidator,
        "module": importer,
        "contexts": {},
    }.items():
        monkeypatch.setattr(a0, name, lambda *_, value=value: value)
    runtime, saved = Runtime(tmp_path, settings), settings(secret_masking_enabled=False)
    runtime.events.subscribe(ledger.events.emit)
    patches = HotPatches(
        runtime,
        SimpleNamespace(running=True, settings_for=lambda _: saved, is_on_anywhere=bool),
        None,
        lambda name: (),
    )
    knowledge = Knowledge(patches, runtime.events)
    wanted = [
        Changes(patches, Forgetting(runtime)).patch(),
        *Consolidation(patches).patches(),
        *knowledge.patches(),
    ]
    PatchRegistry(wanted, runtime.events).sync(on=True)

    def consolidate(*facts, job=None):
        async def run():
            current_work.set(job and Job("default", saved, **job))
            await asyncio.gather(*(Consolidator().process_new_memory(fact, "main", {}) for fact in facts))

        asyncio.run(run())
        return ledger.texts()

    host = SimpleNamespace(
        consolidate=consolidate, module=module, knowledge=knowledge, memory=Memory(ledger.memory.db)
    )
    host.decide = lambda ids: Decision(Action.MERGE, ids, new_memory_content=MERGED)
    return host


def test_a_merge_is_held_back_and_committed_as_one_change(host, ledger):
    ledger.seed(OLD)
    assert host.consolidate(NEW) == [MERGED]
    [change, _] = ledger.store.history()[:2]
    assert (change.cause, change.added_count, change.removed_count) == ("consolidation", 1, 1)


def time_out(ids):
    raise TimeoutError


@pytest.mark.parametrize(
    ("decide", "job"),
    [
        (lambda ids: Decision(Action.MERGE, ids), None),
        (lambda ids: Decision(Action.MERGE, [*ids, "unseen"], new_memory_content=MERGED), None),
        (time_out, None),
        (None, {"is_retry": True}),
        (None, {"prompt_was_cut": True}),
    ],
    ids=["no text", "unseen id", "timeout", "retried job", "cut prompt"],
)
def test_the_fact_is_stored_as_it_is_and_nothing_goes(host, ledger, decide, job):
    ledger.seed(OLD)
    host.decide = decide or host.decide
    assert host.consolidate(NEW, job=job) == [OLD, NEW]


def test_of_two_consolidations_the_second_sees_the_firsts_result(host, ledger):
    seen = []
    host.decide = lambda ids: seen.append(len(ids)) or Decision(Action.SKIP)
    host.consolidate(OLD, NEW)
    assert seen == [0, 1]


def test_a_missed_import_is_made_up_once_and_a_bad_file_stops_no_other(host, ledger, tmp_path):
    (tmp_path / "a.md").write_text("x" * (MAX_TEXT_CHARS + 1))
    (tmp_path / "b.md").write_text(OLD)
    agent = SimpleNamespace(config=SimpleNamespace(knowledge_subdirs=[str(tmp_path)]))

    for _ in range(2):
        asyncio.run(host.knowledge.import_if_missing(agent, host.memory))

    [problem] = ledger.events.of(Problem)
    assert ledger.texts() == [OLD] and "a.md" in problem.message
    assert [entry["checksum"] for entry in host.manifest.values()] == ["", "x"]


def test_a_store_gets_no_other_projects_knowledge(host):
    own = ["default", "/projects/earlier"]
    assert host.module.get_knowledge_subdirs_by_memory_subdir("projects/new", own) == [
        "default",
        "/projects/new",
    ]
    assert own == ["default", "/projects/earlier"]
