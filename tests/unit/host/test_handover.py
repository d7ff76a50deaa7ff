"""The real area on a bare `Memory` class. A handover is held still, and the loop must get on meanwhile."""

import asyncio
import errno
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from helpers.core.events import Problem
from helpers.host import a0
from helpers.host.stores import StoresArea, stock_objects
from helpers.runtime import Runtime
from helpers.store.faiss_files import stock_files
from helpers.store.store import Store
from tests.harness import eventually
from tests.unit.fakes import settings
from tests.unit.store.world import World, facts, record, texts

STUCK = 20


class Gate:
    """Holds the first caller of a function until `open`."""

    def __init__(self, monkeypatch, owner, name):
        self.reached, self._open, original = threading.Event(), threading.Event(), getattr(owner, name)
        self.open, self.gave_up = self._open.set, False

        def held(*arguments, **options):
            if not self.reached.is_set():
                self.thread = threading.current_thread()
                self.reached.set()
                self.gave_up = not self._open.wait(STUCK)
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, held)


@pytest.fixture
def world(tmp_path):
    with closing(World(tmp_path)) as made:
        yield made


@pytest.fixture
def stock(world):
    """A store that stock has loaded, and that a job still holds."""
    made = world.stock().put(facts(2))
    made.db.get_all_docs = lambda: made.db.docstore._dict
    return made


@pytest.fixture
def area(world, stock, monkeypatch):
    memory = SimpleNamespace(
        __name__="memory",
        Memory=SimpleNamespace(index={"default": stock.db}, _write_index_hash=None),
        abs_db_dir=lambda subdir: world.path.parent / subdir,
    )
    monkeypatch.setattr(a0, "memory", lambda: memory)
    current = settings()
    made = StoresArea(Runtime(world.root, lambda: current), None, lambda subdir: False, lambda: True, None)
    made.runtime.events.subscribe(world.events.emit)
    yield made
    made.stop()


def save_new_memory(area, stock):
    stock.db.add_texts(["Late."], [{"id": "late"}], ["late"])
    area.handover.wrap_save(lambda db, subdir: stock.save())(stock.db, "default")


def test_neither_a_start_nor_a_save_waits_for_the_takeover(area, stock, monkeypatch):
    gate = Gate(monkeypatch, stock_objects, "note_unsaved")

    area.start()
    assert gate.reached.wait(STUCK)
    save_new_memory(area, stock)
    gate.open()

    eventually(lambda: area.serving)
    assert gate.thread is not threading.current_thread() and not gate.gave_up
    assert texts(area.find("default")) == facts(2) | {"late": "Late."}


def test_a_store_that_a_job_may_hold_is_loaded_before_its_save(area, stock):
    area.start()

    [store] = eventually(area.stores.loaded)
    store.commit([record("new", "New.")])
    save_new_memory(area, stock)

    assert texts(store) == facts(2) | {"new": "New.", "late": "Late."}


@pytest.mark.parametrize("step", ["_everything", "close"], ids=["before it is retired", "after"])
def test_a_save_during_the_hand_back_does_not_wait_and_is_kept(area, stock, world, monkeypatch, step):
    area.start()
    eventually(area.stores.loaded)
    gate = Gate(monkeypatch, Store if step == "close" else area.stores, step)

    with ThreadPoolExecutor() as beside:
        stopping = beside.submit(area.stop)
        assert gate.reached.wait(STUCK)
        save_new_memory(area, stock)
        gate.open()
        stopping.result()

    assert not gate.gave_up
    assert world.stock().verified() == facts(2) | {"late": "Late."}


def test_the_loop_runs_while_a_load_waits_for_the_hand_back(area, monkeypatch):
    area.start()
    eventually(area.stores.loaded)
    gate = Gate(monkeypatch, Store, "close")
    initialize = area.handover.wrap_initialize(lambda *_: "stock's")

    async def get():
        await area.handover.before_load(lambda: "default")
        return initialize(None, None, "default")

    async def chats():
        loading = asyncio.create_task(get())
        await asyncio.sleep(0)
        assert not loading.done()
        gate.open()
        return await loading

    with ThreadPoolExecutor() as beside:
        beside.submit(area.stop)
        assert gate.reached.wait(STUCK)
        assert asyncio.run(chats()) == "stock's"
    assert not gate.gave_up


def test_a_read_error_during_the_takeover_is_reported(area, world, monkeypatch):
    def failing(path):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(stock_files, "count_vectors", failing)

    area.start()

    eventually(lambda: area.serving)
    [problem] = world.events.of(Problem)
    assert problem.kind == "store_takeover" and "Input/output error" in problem.message
