import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from helpers.store.records import Embedded, Model, Record
from tests.harness.vectors import embed

LOCAL = Model("huggingface", "sentence-transformers/words")
MEMORIES = {
    "oslo": "The staging database lives in Oslo.",
    "plants": "The office plants need water on Fridays.",
}
QUESTION = "Where does the staging database live?"


def vectors(texts, **_):
    return np.array([embed(text, 384) for text in texts])


@pytest.fixture
def local(a0, monkeypatch):
    def build(name, *, local_files_only):
        assert (name, local_files_only) == ("words", True)
        return SimpleNamespace(encode=vectors, max_seq_length=256)

    monkeypatch.setitem(sys.modules, "sentence_transformers", SimpleNamespace(SentenceTransformer=build))
    with a0.plugin_store() as store:
        store.open(LOCAL)
        records = [Record(key, text, {"area": "main"}) for key, text in MEMORIES.items()]
        store.commit(records, embedded=Embedded.of(LOCAL, vectors(MEMORIES.values()), 2))
    return a0


def ids(shown):
    return [memory["id"] for memory in shown]


def test_it_explains_with_the_local_model_and_changes_no_file(local):
    before = local.files()

    answer = local.json("explain", QUESTION, "--memory", "office plants")

    assert (ids(answer["memories"]), ids(answer["misses"]), answer["notes"]) == (["oslo"], ["plants"], [])
    assert answer["memory"]["dropped_by"] == "weak"
    assert answer["memory"]["advice"] in local.run("explain", QUESTION, "--memory", "plants").output
    assert local.files() == before


def test_it_works_while_the_plugin_holds_the_store(local):
    with local.plugin_store() as held:
        held.load()
        assert ids(local.json("explain", QUESTION)["memories"]) == ["oslo"]


def test_it_obeys_the_memory_plugins_settings(local, monkeypatch):
    monkeypatch.setenv("A0_SET__memory__memory_recall_enabled", "false")
    assert local.json("explain", QUESTION, "--memory", "oslo")["memory"]["setting"] == "memory_recall_enabled"

    config = local.write(
        "usr/plugins/_memory/config.json", json.dumps({"memory_recall_similarity_threshold": "0.3"})
    )
    assert sorted(ids(local.json("explain", QUESTION)["memories"])) == ["oslo", "plants"]

    config.write_text("{")
    assert "config.json" in local.json("explain", QUESTION, code=1)["error"]


def test_without_the_library_it_says_so_and_uses_keywords(local, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)

    output = local.run("explain", QUESTION).output

    assert "no sentence-transformers" in output
    assert f"{MEMORIES['oslo']}  (keyword hit)" in output


def test_a_remote_embedder_is_left_to_the_dashboard(stocked):
    answer = stocked.json("explain", "Who prefers tea?")

    assert "dashboard" in answer["notes"][0]
    assert ids(answer["memories"]) == ["tea"]


def test_exit_codes(local):
    assert local.json("explain", QUESTION, "--memory", "peanuts", code=1)["memory"] is None
    assert local.json("explain", " ", code=2)["error"]
    assert local.json("explain", QUESTION, "--store", "../other", code=2)["error"]
