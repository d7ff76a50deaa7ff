"""The host's Backup and Restore copy a store's files one by one, and remove none."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from helpers.core.sqlite import connect
from helpers.store import session_manager
from helpers.store.folder import TRANSIENT_FILES, Folder
from helpers.store.repair.health import check_files
from helpers.store.stores import Stores
from tests.unit.store.world import facts, record, texts

LEDGER = ".hardening/ledger.db"


@pytest.fixture
def stores(world):
    stores = Stores(world.env, lambda: {"default": world.path})
    yield stores
    stores.hand_back()


def overflow_the_log(store):
    store.commit([record(f"long{number}", "word " * 20_000) for number in range(100)])


def test_a_store_that_loads_during_a_backup_is_frozen_too(world, stores):
    world.filled(facts(3))
    store = stores.get("default", world.path)

    with stores.for_backup():
        before = (world.path / LEDGER).read_bytes()
        overflow_the_log(store)
        assert (world.path / LEDGER).read_bytes() == before

    store.commit([record("after", "After.")])
    assert (world.path / LEDGER).stat().st_size > len(before)


def test_a_second_backup_neither_disturbs_the_first_nor_is_thawed_by_it(world, stores):
    world.filled(facts(3))
    store, first_ended = stores.get("default", world.path), threading.Event()

    def second():
        with stores.for_backup():
            first_ended.wait()
            before = (world.path / LEDGER).read_bytes()
            overflow_the_log(store)
            return b"Between." in before, (world.path / LEDGER).read_bytes() == before

    with ThreadPoolExecutor() as threads:
        with stores.for_backup():
            before = (world.path / LEDGER).read_bytes()
            store.commit([record("between", "Between.")])
            others = [threads.submit(second), threads.submit(store.close)]
            threading.Event().wait(0.1)  # Gives them a chance to do harm.
            during = (world.path / LEDGER).read_bytes()
        others[1].result()
        first_ended.set()

    assert during == before
    assert others[0].result() == (True, True)


@pytest.mark.parametrize("action", ["backup", "purge"])
def test_a_backup_and_a_purge_wait_for_a_snapshot_under_way(world, stores, monkeypatch, action):
    world.filled(facts(3))
    store = stores.get("default", world.path)
    store.commit([record("early", "Early.")])
    snapshot = connect(world.path / LEDGER, writable=False)
    snapshot.executescript("BEGIN; SELECT * FROM state")
    store.commit([record("late", "Late.")])
    monkeypatch.setattr(session_manager, "time", SimpleNamespace(sleep=lambda _: snapshot.close()))

    if action == "purge":
        store.purge(["late"])
    with stores.for_backup():
        assert (b"Late." in (world.path / LEDGER).read_bytes()) == (action == "backup")

    assert not world.problems("store_unsettled")


def with_one_waiting(world):
    world.filled(facts(3))
    store = world.open()
    store.commit([record("waiting", "It has no vector yet.")])
    store.close()
    assert not (world.path / "embedding.json").exists()


@pytest.mark.parametrize("noticed", [True, False])
def test_restoring_a_backup_in_which_a_memory_lacks_its_vector_is_no_damage(world, stores, noticed):
    with_one_waiting(world)
    backup = world.root / "backup"
    shutil.copytree(world.path, backup, ignore=shutil.ignore_patterns(*TRANSIENT_FILES))
    store = world.open()
    world.drain(store)
    store.close()

    with stores.for_restore() if noticed else threading.Lock():
        shutil.copytree(backup, world.path, dirs_exist_ok=True)

    assert check_files(Folder("default", world.path)).damage is None
    store = world.open()
    assert texts(store) == facts(3) | {"waiting": "It has no vector yet."}
    assert not world.quarantined() and not world.problems("store_repaired")
    store.close()
    assert world.stock().verified() == facts(3) | {"waiting": "It has no vector yet."}


def test_stock_deleting_only_a_memory_that_waits_is_a_change(world):
    with_one_waiting(world)
    world.stock().put({}, remove=["waiting"])

    assert check_files(Folder("default", world.path)).damage is None
    store = world.open()
    assert world.verified(store) == facts(3)
    assert store.history()[0].cause == "outside" and not world.quarantined()
