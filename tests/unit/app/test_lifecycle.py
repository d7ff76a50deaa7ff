import threading
from types import SimpleNamespace

import pytest

from helpers.app import lifecycle as module
from helpers.core.events import EventStream, InternalError
from helpers.host.area import Area
from tests.harness import eventually

STARTED = ["patches on", "stores start", "guards start"]
STOPPED = ["guards stop", "stores stop", "patches off", "off"]


class Recording(Area):
    """Notes each call when it ends. `during` holds, by method, what happens inside it."""

    def __init__(self, name, calls):
        self.name, self.calls, self.during = name, calls, {}

    def start(self):
        self._run("start")

    def tick(self):
        self._run("tick")

    def stop(self):
        self._run("stop")

    def _run(self, method):
        self.during.get(method, lambda: None)()
        self.calls.append(f"{self.name} {method}")


class World:
    def __init__(self):
        self.calls, self.seen, self.wanted, self._patched = [], [], True, False
        self.stores, self.guards = areas = [Recording(name, self.calls) for name in ("stores", "guards")]
        self.scopes = SimpleNamespace(running=False, is_wanted=lambda: self.wanted)
        events = EventStream()
        events.subscribe(self.seen.append)
        self.lifecycle = module.Lifecycle(areas, self, self.scopes, events, lambda: self.calls.append("off"))

    def sync(self, *, on):
        if on != self._patched:
            self._patched = on
            self.calls.append("patches on" if on else "patches off")

    def switch(self, wanted):
        self.wanted = wanted
        self.lifecycle.reconcile()


def tickers():
    return [thread for thread in threading.enumerate() if thread.name == "memory_hardening ticker"]


@pytest.fixture
def world(monkeypatch):
    monkeypatch.setattr(module, "TICK_SECONDS", 3600)
    monkeypatch.setattr(module, "TICKS_PER_RECONCILE", 10**9)
    yield (world := World())
    world.switch(False)
    eventually(lambda: not tickers())


@pytest.fixture
def ticking(world, monkeypatch):
    monkeypatch.setattr(module, "TICK_SECONDS", 0.001)
    return world


def hold(area, method):
    """Gives an event that says the method was entered, and one that lets it end."""
    entered, release = threading.Event(), threading.Event()
    area.during[method] = lambda: (entered.set(), release.wait(30))
    return entered, release


def in_thread(work, *arguments):
    (thread := threading.Thread(target=work, args=arguments, daemon=True)).start()
    return thread


def test_areas_start_once_and_stop_in_reverse_under_their_patches(world):
    world.stores.during["stop"] = lambda: world.seen.append(world.scopes.running)

    world.switch(True)
    world.switch(True)
    world.lifecycle.start_for_turn()
    assert len(tickers()) == 1
    world.switch(False)

    assert world.calls == STARTED + STOPPED
    assert (world.seen, world.scopes.running) == ([True], False)


def test_an_area_that_fails_to_stop_keeps_no_other_from_it(world):
    world.guards.during["stop"] = lambda: 1 / 0
    world.switch(True)
    world.switch(False)

    assert world.calls == STARTED + STOPPED[1:]
    assert world.seen == [InternalError("Recording.stop", "ZeroDivisionError")]


def test_early_in_the_boot_only_the_patches_go_in(world):
    world.lifecycle.patch_only()

    assert (world.calls, tickers(), world.scopes.running) == (["patches on"], [], False)


def test_a_stop_waits_for_the_tick_under_way_and_no_tick_follows(ticking):
    entered, release = hold(ticking.stores, "tick")
    ticking.switch(True)
    assert entered.wait(30)

    stopping = in_thread(ticking.switch, False)
    stopping.join(0.1)  # Time for a stop that does not wait to show itself.
    release.set()
    stopping.join()
    eventually(lambda: not tickers())

    assert ticking.calls[:5] == [*STARTED, "stores tick", "guards tick"]
    assert ticking.calls[-4:] == STOPPED


def test_a_slow_stop_meets_no_tick_and_holds_no_turn(ticking):
    entered, release = hold(ticking.stores, "stop")
    ticking.switch(True)
    eventually(lambda: "guards tick" in ticking.calls)
    stopping = in_thread(ticking.switch, False)
    assert entered.wait(30)

    ticking.lifecycle.start_for_turn()

    assert ticking.calls[-1] == "guards stop"
    release.set()
    stopping.join()
    eventually(lambda: not tickers())
    assert ticking.calls[-4:] == STOPPED


def test_the_ticker_notices_a_switch_off_by_itself_and_a_turn_starts_it_again(ticking, monkeypatch):
    monkeypatch.setattr(module, "TICKS_PER_RECONCILE", 2)
    ticking.switch(True)
    ticking.wanted = False
    eventually(lambda: not tickers())
    assert ticking.calls[-4:] == STOPPED

    ticking.calls.clear()
    ticking.wanted = True
    ticking.lifecycle.start_for_turn()

    eventually(lambda: ticking.calls[:5] == [*STARTED, "stores tick", "guards tick"])
