"""Stores and the outbox on disks that lack something. Their processes run under limited_disk.c."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from helpers.core import sqlite
from helpers.core.events import Problem
from helpers.hindsight.database import FILE_NAME, Settled, open_database
from helpers.store.backup.take import take
from helpers.store.errors import DiskFault, StoreRetired
from helpers.store.folder import Folder
from helpers.store.store import Store
from helpers.store.stores import Stores
from tests import limited_disk
from tests.harness.installation import REPOSITORY
from tests.unit.store.world import HARMS, World, facts, texts


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return limited_disk.working_library(tmp_path_factory.mktemp("library")) or pytest.skip(
        "limited disks need Linux, and a C compiler with the C library's headers"
    )


@contextmanager
def running(library, limits, function, root):
    """Yields what `function` returns in a process of its own, which stays alive until it is killed here."""
    environment = limited_disk.environment(library, limits)
    command = [sys.executable, "-m", "tests.unit.store.test_limited_disk", function.__name__, root]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=REPOSITORY, env=environment, **pipes) as child:
        try:
            yield json.loads(child.stdout.readline())
        finally:
            child.kill()


def write_and_stay(world):
    with closing(sqlite3.connect(world.root / "plain.db")) as plain, pytest.raises(sqlite3.OperationalError):
        plain.executescript("PRAGMA journal_mode=WAL; CREATE TABLE bites(x)")
    store = world.open()
    world.put(store, facts(1, 3))
    store.checkpoint()
    world.put(store, facts(1, 4))
    world.outbox = Settled(open_database(world.root, world.events), "bank")
    world.outbox.keep("server", "alpha", "chosen")
    assert snapshot_errors(world, "by-the-owner", is_loaded=lambda folder: True) == ()
    return [problem.kind for problem in world.events.of(Problem)]


def snapshot_errors(world, name, **options):
    stores, outbox = {"default": world.path}, world.root / FILE_NAME
    return take(world.root / name, stores, outbox, world.env, 2**30, **options).manifest.errors


def test_a_killed_ledger_moves_onto_a_disk_without_shared_memory_and_off_it(world, library, tmp_path):
    store = world.open()
    world.put(store, facts(3))
    moved = World(tmp_path / "moved")
    shutil.copytree(world.path, moved.path)

    with running(library, "mmap,sync", write_and_stay, moved.root) as notices:
        assert notices == ["disk_unsynced"]
        with closing(Store("default", moved.path, moved.env, read_only=True)) as reader:
            assert texts(reader) == facts(5)
        with closing(sqlite.connect(moved.root / FILE_NAME, writable=False)) as outbox:
            assert outbox.execute("SELECT value FROM settled").fetchall() == [("chosen",)]
        assert snapshot_errors(moved, "by-cron") == ()

    assert moved.stock(moved.image()).verified() == facts(4)
    with closing(moved):
        assert moved.verified(moved.open()) == facts(5)
    assert not moved.events.of(Problem)


def load_beside_stock(world):
    with pytest.raises(StoreRetired, match="cannot have a ledger"):
        Stores(world.env, dict).get("default", world.path).load()
    return [problem.kind for problem in world.events.of(Problem)]


def test_a_disk_without_locks_leaves_a_store_to_stock_and_the_ledger_catches_up_later(world, library):
    world.filled(facts(2))

    with running(library, "locks", load_beside_stock, world.root) as notices:
        assert notices == ["store_no_ledger"]
    world.stock().put(facts(1, 2))

    assert world.verified(world.open()) == facts(3) and not world.quarantined()


def test_a_copy_is_taken_again_when_the_writer_starts_its_log_afresh(tmp_path, monkeypatch):
    (path := tmp_path / "a.db").touch()
    setup = "PRAGMA journal_mode=WAL; CREATE TABLE a(x); CREATE TABLE b(x); INSERT INTO a VALUES (1)"
    copy, pending = shutil.copyfile, ["PRAGMA wal_checkpoint(RESTART); INSERT INTO b VALUES (2)"]
    with closing(sqlite.connect(path, writable=True, setup=setup)) as writer:

        def overtaken(source, target):
            copy(source, target)
            writer.executescript(pending.pop() if pending else "")

        monkeypatch.setattr(shutil, "copyfile", overtaken)
        with closing(sqlite._private_copy(path)) as reader:
            assert reader.execute("SELECT * FROM a, b").fetchall() == [(1, 2)]


@pytest.fixture
def served(world):
    """Stock's store, where the ledger's folder cannot be made."""
    world.stock().put(facts(2))
    (world.path / ".hardening").touch()
    stores = Stores(world.env, dict)
    yield stores, stores.get("default", world.path)
    stores.hand_back()


def test_a_store_that_cannot_have_a_ledger_is_left_to_stock_until_the_next_takeover(world, served):
    stores, store = served
    with pytest.raises(StoreRetired, match="cannot have a ledger on its disk: File exists"):
        store.load()
    assert [problem.kind for problem in world.events.of(Problem)] == ["store_no_ledger"]
    world.stock().put(facts(1, 2))

    (world.path / ".hardening").unlink()
    stores.take_over()

    assert texts(store) == facts(3) and not world.is_open("store_no_ledger")


@pytest.mark.parametrize("danger", ["damaged", "full"])
def test_stock_gets_no_store_that_it_would_destroy(world, served, monkeypatch, danger):
    if danger == "damaged":
        HARMS["flipped"](world.path / "index.faiss")
    else:
        monkeypatch.setattr(Folder, "takes_writes", lambda folder: False)

    assert texts(served[1]) == facts(2) and world.is_open("store_read_only")
    with pytest.raises(DiskFault):
        served[1].require_writable()


if __name__ == "__main__":
    alive = World(Path(sys.argv[2]))
    print(json.dumps(globals()[sys.argv[1]](alive)), flush=True)
    sys.stdin.read()
