import asyncio
import threading
from functools import partial
from weakref import finalize

import pytest

from helpers.guards.bulkhead import Bulkhead, Saturated
from tests.unit.fakes import FakeClock, RecordedEvents

PATIENCE = 30


@pytest.fixture
def gate():
    gate = threading.Event()
    yield gate
    gate.set()


@pytest.fixture
def bulkhead():
    return Bulkhead(FakeClock(), RecordedEvents(), lambda: 4)


def abandon(bulkhead, lane, scope, gate):
    with pytest.raises(TimeoutError, match="no answer"):
        bulkhead.call(lane, scope, gate.wait, timeout=0)


def test_abandoned_calls_starve_neither_another_store_nor_another_embedder(bulkhead, gate):
    for _ in range(2):
        abandon(bulkhead, "hung", "a", gate)
    with pytest.raises(Saturated):
        bulkhead.submit("hung", "a", list)
    assert bulkhead.call("hung", "b", lambda: "served", PATIENCE) == "served"
    for scope in ("c", "c"):
        bulkhead.submit("hung", scope, gate.wait)
    assert bulkhead.call("healthy", "a", lambda: "served", PATIENCE) == "served"


def test_work_beyond_the_limit_waits_and_is_dropped_when_its_caller_leaves(bulkhead, gate):
    ran = []
    held = [bulkhead.submit("lane", "a", gate.wait) for _ in range(2)]

    async def leave():
        async with asyncio.timeout(0):
            await bulkhead.run("lane", "a", lambda: ran.append("dropped"))

    with pytest.raises(TimeoutError):
        asyncio.run(leave())
    with pytest.raises(TimeoutError):
        bulkhead.call("lane", "a", lambda: ran.append("dropped too"), timeout=0)
    waiting = bulkhead.submit("lane", "a", lambda: ran.append("kept"))
    assert not ran
    gate.set()
    for future in (*held, waiting):
        future.result(PATIENCE)
    assert ran == ["kept"]


def test_work_that_ends_after_its_callers_loop_has_closed_leaves_the_lane_working(bulkhead, gate):
    async def leave():
        async with asyncio.timeout(0):
            await bulkhead.run("lane", "a", gate.wait)

    bulkhead.submit("lane", "a", gate.wait)
    with pytest.raises(TimeoutError):
        asyncio.run(leave())
    needs_both_threads = threading.Barrier(2, timeout=PATIENCE)
    waiting = [bulkhead.submit("lane", "a", needs_both_threads.wait) for _ in range(2)]
    gate.set()
    assert sorted(future.result(PATIENCE) for future in waiting) == [0, 1]


def test_threads_are_daemons_and_end_after_their_work(bulkhead):
    worker = bulkhead.call("lane", "a", threading.current_thread, PATIENCE)
    worker.join(PATIENCE)
    assert worker.daemon and not worker.is_alive() and bulkhead.snapshot() == {}


def test_no_call_is_lost_to_a_thread_that_is_just_ending(bulkhead, monkeypatch):
    monkeypatch.setattr("helpers.guards.bulkhead.IDLE_SECONDS", 1e-5)

    answers = [bulkhead.call(f"lane{n % 3}", "a", partial(int, n), PATIENCE) for n in range(2000)]

    assert answers == list(range(2000))


def test_an_idle_thread_keeps_nothing_of_its_last_call(bulkhead, monkeypatch):
    monkeypatch.setattr("helpers.guards.bulkhead.IDLE_SECONDS", PATIENCE)
    freed = threading.Event()

    finalize(bulkhead.call("lane", "a", set, PATIENCE), freed.set)

    assert freed.wait(PATIENCE / 2)
