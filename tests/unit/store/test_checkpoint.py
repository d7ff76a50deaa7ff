import errno
import itertools
import os
import pickle
import pickletools
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from helpers.store.errors import StoreError
from helpers.store.faiss_files import checkpoint
from tests.unit.store.world import facts, record, texts

FILE_CALLS = [
    (os, "fsync"),
    (os, "open"),
    (Path, "open"),
    (Path, "replace"),
    (Path, "unlink"),
    (Path, "mkdir"),
]
BEFORE = facts(5)
AFTER = {key: text for key, text in facts(6).items() if key != "id0"}


@contextmanager
def before_each_file_call(action):
    busy = []

    def wrapped(original):
        def call(*args, **kwargs):
            if not busy:
                busy.append(True)
                try:
                    action()
                finally:
                    busy.pop()
            return original(*args, **kwargs)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in FILE_CALLS:
            patch.setattr(owner, name, wrapped(getattr(owner, name)))
        yield


def failing_at(number):
    calls = itertools.count()

    def maybe_fail():
        if next(calls) == number:
            maybe_fail.failed = True
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))

    maybe_fail.failed = False
    return maybe_fail


def one_change_ahead(world, path=None):
    """As many vectors as before, so that a mismatched pair would go unnoticed."""
    store = world.open(path)
    world.put(store, facts(1, start=5), remove=["id0"])
    return store


def test_after_a_kill_at_any_step_the_ledger_has_everything_and_stock_a_whole_state(world):
    world.filled(BEFORE)
    store, images = one_change_ahead(world), []
    with before_each_file_call(lambda: images.append(world.image())):
        store.checkpoint()

    seen_by_stock = [world.stock(world.image(image)).verified() for image in images]
    assert all(state in (BEFORE, AFTER) for state in seen_by_stock)
    assert BEFORE in seen_by_stock and AFTER in seen_by_stock
    for image in images:
        reopened = world.open(image)
        assert world.verified(reopened) == AFTER
        reopened.close()
        assert world.stock(image).verified() == AFTER
    assert not world.quarantined()


def test_a_kill_at_any_step_followed_by_a_run_of_stock_loses_nothing(world):
    world.filled(BEFORE)
    store, images = one_change_ahead(world), []
    with before_each_file_call(lambda: images.append(world.image())):
        store.checkpoint()

    for image in images:
        world.stock(image).put({"theirs": "Written by stock."})
        assert world.verified(world.open(image)) == AFTER | {"theirs": "Written by stock."}


def test_when_any_file_call_of_a_checkpoint_fails_the_next_one_mends_it(world):
    world.filled(BEFORE)
    for number in itertools.count():
        path, fault = world.image(), failing_at(number)
        store = one_change_ahead(world, path)
        with before_each_file_call(fault):
            try:
                store.checkpoint()
            except StoreError as error:
                assert "Too many open files" in str(error)
        assert world.stock(world.image(path)).verified() in (BEFORE, AFTER)
        store.close()
        assert world.stock(path).verified() == AFTER
        if not fault.failed:
            break
    assert number > 15 and not world.quarantined()


@pytest.mark.parametrize("damaged", [False, True])
def test_a_kill_or_failure_at_any_step_of_the_first_load_loses_nothing(world, damaged):
    world.stock().put(BEFORE)
    if damaged:
        (world.path / "index.faiss.sha256").write_text("")
    for number in itertools.count():
        path, fault, kills = world.image(), failing_at(number), []

        def kill_and_fail(path=path, fault=fault, kills=kills):
            try:
                fault()
            except OSError:
                kills.append(world.image(path))
                raise

        with before_each_file_call(kill_and_fail):
            try:
                world.open(path).close()
            except StoreError as error:
                assert "Too many open files" in str(error)
        if not fault.failed:
            break
        for folder in (path, *kills):
            store = world.open(folder)
            assert world.verified(store) == BEFORE
            store.close()
    assert number > 15


def test_writers_go_on_while_a_checkpoint_is_written(world, monkeypatch):
    store, write = world.open(), checkpoint.write_synced
    world.put(store, facts(2))

    def write_slowly(path, chunks):
        with ThreadPoolExecutor(1) as other:
            other.submit(world.put, store, {path.name: f"During {path.name}."}, ["id0"]).result(timeout=20)
        return write(path, chunks)

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "write_synced", write_slowly)
        store.checkpoint()

    assert world.stock(world.image()).verified() == facts(2)
    assert len(store) == 5
    assert texts(world.open(world.image())) == texts(store)


def test_stock_finds_memories_that_still_wait_for_a_vector(world):
    store = world.open()
    world.put(store, facts(2))
    store.commit([record("late", "Saved during an outage.")])
    store.close()

    assert world.stock().verified() == facts(2) | {"late": "Saved during an outage."}
    assert world.open().waiting == 0


def test_stock_opens_a_store_that_never_had_a_vector(world):
    world.open().close()

    assert world.stock().put(facts(1)).verified() == facts(1)
    assert world.verified(world.open()) == facts(1)
    assert not world.quarantined()


def test_a_large_checkpoint_is_right_across_blocks_and_holes(world):
    store = world.open()
    world.put(store, facts(1300))
    world.put(store, {}, remove=[*facts(200, start=100), "id3"])
    store.close()

    assert world.stock().verified().keys() == facts(1300).keys() - {*facts(200, start=100), "id3"}


def test_the_pickle_names_only_langchains_two_classes(world):
    world.filled(facts(2))

    operations = list(pickletools.genops((world.path / "index.pkl").read_bytes()))

    assert sum(op.name == "STACK_GLOBAL" for op, _, _ in operations) == 2  # One for each Document.
    assert [name for op, name, _ in operations if op.name == "GLOBAL"] == [
        "langchain_community.docstore.in_memory InMemoryDocstore"
    ]


def test_no_checksum_is_left_for_a_host_that_would_let_it_go_stale(world):
    world.stock().put(facts(1))
    world.configure(write_checksum=False)

    world.filled(facts(2))

    assert not (world.path / "index.faiss.sha256").exists()


def test_a_memory_without_a_vector_has_a_row_as_newer_hosts_demand(world):
    store = world.open()
    world.put(store, facts(2))
    store.commit([record("waits", "It waits.")])
    store.checkpoint()

    docstore, rows = pickle.loads((world.path / "index.pkl").read_bytes())
    assert sorted(rows.values()) == sorted(docstore._dict) == ["id0", "id1", "waits"]
    assert world.stock(world.image()).verified() == facts(2) | {"waits": "It waits."}
