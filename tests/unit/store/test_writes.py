import errno
import os
import random
import resource
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from enum import Enum

import numpy as np
import pytest

from helpers.core.outcomes import Unavailable
from helpers.store import store as store_module
from helpers.store.errors import DiskFault, InvalidMemory, NewerFormat, StoreBusy, StoreError
from helpers.store.folder import Folder
from helpers.store.records import MAX_METADATA_CHARS, MAX_TEXT_CHARS, Embedded, Record
from helpers.store.store import Store
from tests.unit.store.world import OLD, facts, record, texts


def test_an_acknowledged_change_survives_a_kill_before_any_checkpoint(world):
    store = world.open()
    world.put(store, facts(3))
    world.put(store, {"id1": "Edited."}, remove=["id0"])

    assert world.verified(world.open(world.image())) == {"id1": "Edited.", "id2": "Fact number 2."}
    assert not world.quarantined()


def test_opening_a_store_sends_nothing_to_the_embedder(world):
    world.filled(facts(3))

    assert len(world.open()) == 3
    assert not world.embedders.requests


def test_a_change_names_the_ids_that_were_really_there(world):
    store = world.open()
    world.put(store, facts(2))

    change = world.put(store, {"merged": "Both."}, remove=["id0", "gone", "id0"])

    assert (change.added, change.removed) == (("merged",), ("id0",))
    assert store.commit(remove=["gone"]).id is None


def test_an_edit_of_metadata_alone_keeps_the_vector(world):
    store = world.open()
    world.put(store, facts(1))

    store.commit([record("id0", "Fact number 0.", tag="new")])

    assert world.find(store, "Fact number 0.")[0].record.metadata["tag"] == "new"


def test_what_is_handed_out_is_a_copy(world):
    store = world.open()
    world.put(store, facts(1), tags=["a"])

    store.get(["id0"])[0].metadata["tags"].append("b")

    assert store.get(["id0"])[0].metadata["tags"] == ["a"]


def test_any_text_and_metadata_come_back_as_plain_values_in_stock_too(world):
    text = "nul \0, an emoji 🚆, 日本語, " + "long " * 20_000
    odd = {
        "score": np.float32(0.5),
        "kind": Enum("Kind", {"A": "a"}).A,
        "on": date(2024, 1, 2),
        "set": {2, 1},
    }
    store = world.open()
    world.put(store, {"a": text}, **odd, nan=float("nan"), _consolidation_similarity=0.9)
    store.close()

    expected = {"area": "main", "id": "a", "score": 0.5, "kind": "a", "on": "2024-01-02", "set": [1, 2]}
    assert world.open().get(["a"]) == [Record("a", text, expected | {"nan": None})]
    assert world.stock().verified() == {"a": text}


def circular():
    metadata = {}
    metadata["self"] = metadata
    return metadata


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        (record("b", "x" * (MAX_TEXT_CHARS + 1)), "limit is 1,000,000"),
        (record("b", "x", note="y" * MAX_METADATA_CHARS), "limit is 100,000"),
        (Record("b", "x", circular()), "nested"),
        (record("b", None), "must be text"),
        (record("", "x"), "id must be"),
        (record("good", "again"), "same id"),
    ],
    ids=["text", "metadata", "circular", "none", "no id", "twice"],
)
def test_bad_input_is_refused_whole(world, bad, says):
    store = world.open()
    world.put(store, facts(1))

    with pytest.raises(InvalidMemory, match=says):
        store.commit([record("good", "Fine."), bad], remove=["id0"])

    assert texts(store) == facts(1)


@pytest.mark.parametrize("answer", [[], [[]], [[1.0], [2.0]], [[float("nan")]], [None], [["x"]], [[0.0]]])
def test_a_malformed_answer_of_the_embedder_is_refused(answer):
    with pytest.raises(Unavailable, match=r"one vector for each text|NaN, or only zeros"):
        Embedded.of(OLD, answer, 1)


def test_a_full_store_refuses_growth_but_not_edits(world, monkeypatch):
    monkeypatch.setattr(store_module, "MAX_MEMORIES", 2)
    store = world.open()
    world.put(store, facts(2))

    with pytest.raises(InvalidMemory, match="is full"):
        world.put(store, facts(1, start=2))
    world.put(store, {"id0": "Edited.", "id2": "Swapped in."}, remove=["id1"])

    assert texts(store) == {"id0": "Edited.", "id2": "Swapped in."}


def test_an_update_does_not_revive_a_deleted_memory(world):
    store = world.open()

    with pytest.raises(InvalidMemory, match="does not exist"):
        store.commit([record("a", "Edited.")], existing=True)


def test_a_full_disk_gives_a_clear_error_and_leaves_the_store_as_it_was(world):
    store = world.open()
    world.put(store, facts(200))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(DiskFault, match="free space"):
            world.put(store, {"id0": "Edited."}, remove=["id1"])
        with pytest.raises(DiskFault, match="free space"):
            store.checkpoint()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert texts(store) == texts(world.open(world.image())) == facts(200)
    world.put(store, facts(1, start=200))
    store.close()
    assert world.stock().verified() == facts(201)


def test_a_new_store_whose_folder_the_disk_refused_takes_writes_once_it_is_back(world, monkeypatch):
    def no_space(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as disk:
        disk.setattr("pathlib.Path.mkdir", no_space)
        store = world.open()
        with pytest.raises(DiskFault, match="No space left"):
            world.put(store, facts(1))

    world.put(store, facts(2))

    assert world.verified(store) == facts(2) and not world.is_open("store_read_only")


@pytest.mark.parametrize("adopted", [True, False])
def test_a_read_only_folder_is_read_and_refuses_writes_until_it_is_writable(world, monkeypatch, adopted):
    world.filled(facts(3)) if adopted else world.stock().put(facts(3))

    def refuse(self):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    with monkeypatch.context() as patch:
        patch.setattr(Folder, "own", refuse)
        store = world.open()
        assert world.find(store, "Fact number 1.")[0].record.id == "id1"
        with pytest.raises(DiskFault, match="Read-only file system"):
            world.put(store, facts(1, start=3))

    world.put(store, facts(1, start=3))
    assert world.verified(store) == facts(4)


HOLD = """
import sys
from pathlib import Path
from helpers.store.environment import Environment, StorePolicy
from helpers.store.records import Record
from helpers.store.store import Store
store = Store("default", Path(sys.argv[1]), Environment(lambda: StorePolicy.under(Path(sys.argv[2]))))
store.commit([Record("theirs", "From the first process.")])
print(flush=True)
input()
"""


def test_a_second_process_reads_but_is_refused_writes_until_the_first_dies(world):
    command = [sys.executable, "-c", HOLD, world.path, world.root]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        try:
            assert first.stdout.readline()
            store = world.open()
            assert list(store.all()) == ["theirs"]
            with pytest.raises(StoreBusy, match="in use by another process"):
                store.commit([record("ours", "From the second.")])
        finally:
            first.kill()

    store.commit([record("ours", "From the second.")])
    assert sorted(world.verified(store)) == ["ours", "theirs"]


def files_of(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_a_store_opened_for_reading_changes_no_file(world):
    world.stock().put(facts(2))
    before = files_of(world.root)
    store = Store("default", world.path, world.env, read_only=True)

    assert texts(store) == facts(2)
    with pytest.raises(StoreError, match="reading only"):
        store.commit(remove=["id0"])
    store.close()
    assert files_of(world.root) == before


def test_a_ledger_of_a_newer_format_is_left_untouched(world):
    world.filled(facts(2))
    with closing(sqlite3.connect(world.path / ".hardening/ledger.db")) as db:
        db.executescript("PRAGMA user_version=2; DROP TABLE state")
    before = files_of(world.root)

    with pytest.raises(NewerFormat, match="Update the Memory Hardening plugin"):
        world.open()

    assert files_of(world.root) == before


def test_threads_that_search_write_checkpoint_and_evict_never_see_a_wrong_memory(world):
    store = world.open()
    world.put(store, facts(50))

    def work(worker):
        rng, mine = random.Random(worker), {}
        for step in range(120):
            key = f"{worker}-{step}"
            mine[key] = f"Text of {key}."
            gone = [rng.choice(list(mine)[:-1])] if len(mine) > 1 and rng.random() < 0.4 else []
            world.put(store, {key: mine[key]}, remove=gone)
            assert all(mine.pop(key) not in texts(store).values() for key in gone)
            asked = rng.choice([*mine.values(), *facts(50).values()])
            assert world.find(store, asked)[0].record.text == asked
            if step % 30 == worker:
                store.checkpoint() if worker else store._sessions.unload()
        return mine

    with ThreadPoolExecutor(3) as pool:
        expected = facts(50) | {key: text for mine in pool.map(work, range(3)) for key, text in mine.items()}

    store.close()
    assert world.stock().verified() == expected
    assert not world.quarantined()


def test_a_memory_edited_since_it_was_judged_replaceable_stays(world):
    store = world.open()
    world.put(store, facts(3))
    judged = texts(store)
    world.put(store, {"id1": "Edited meanwhile."}, remove=["id2"])

    change = store.commit([record("merged", "All three facts.")], remove_if_unchanged=judged)

    assert change.removed == ("id0",)
    assert texts(store) == {"id1": "Edited meanwhile.", "merged": "All three facts."}


def test_asking_about_a_closed_store_does_not_load_it(world):
    store = world.open()
    world.put(store, facts(1))
    store.commit([record("late", "No vector yet.")])
    assert (store.waiting, store.dimension, store.dimension_of(OLD)) == (1, 16, 16)
    store.close()

    assert (store.waiting, store.dimension, store.dimension_of(OLD), store.embedding_model) == (0, 0, 0, OLD)
    assert not store.is_loaded
    store.load()
    assert store.is_loaded and store.waiting == 1
