"""Starts, ticks and stops the areas: running while any scope wants the plugin, gone when none does."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from threading import Event, Lock, RLock, Thread

from ..core.events import EventStream
from ..host import a0
from ..host.area import Area
from ..host.registry import PatchRegistry
from ..host.scopes import Scopes

TICK_SECONDS = 1
TICKS_PER_RECONCILE = 4
START_WAIT_SECONDS = 0.25
"""How long a turn waits for another thread that is starting or stopping the plugin."""


@dataclass
class Lifecycle:
    """Areas start and tick in their order, and stop in reverse. No tick overlaps or follows a stop."""

    areas: Sequence[Area]
    registry: PatchRegistry
    scopes: Scopes
    events: EventStream
    when_off: Callable[[], None]

    def __post_init__(self) -> None:
        self._switch_lock = RLock()  # Held while starting or stopping.
        self._tick_lock = Lock()  # Taken after the switch lock. Its own, so that no turn waits for a tick.
        self._stopped = Event()

    def reconcile(self) -> None:
        """Start or stop to match the toggles and settings. Stopping blocks, so never call it from a chat."""
        with self.events.contained("reconcile"), self._switch_lock:
            if self.scopes.is_wanted():
                self._start()
            else:
                self._stop()
                self.when_off()

    @contextmanager
    def undecided(self) -> Iterator[None]:
        """No switch falls meanwhile. What the host made of our files in that time is forgotten."""
        with self._switch_lock:
            try:
                yield
            finally:
                a0.module("helpers.cache").clear("*(plugins)*")

    def start_for_turn(self) -> None:
        if self._switch_lock.acquire(timeout=START_WAIT_SECONDS):
            try:
                self._start()
            finally:
                self._switch_lock.release()

    def patch_only(self) -> None:
        """Starts no thread: a file opened under usr/ while the host sets its watchers up can deadlock it."""
        with self.events.contained("patch_only"), self._switch_lock:
            if self.scopes.is_wanted():
                self.registry.sync(on=True)

    def _start(self) -> None:
        self.registry.sync(on=True)
        if not self.scopes.running:
            self.scopes.running, self._stopped = True, Event()
            self._call_each(self.areas, "start")
            name = f"{a0.NAME} ticker"
            Thread(target=self._tick_until, args=(self._stopped,), name=name, daemon=True).start()

    def _stop(self) -> None:
        if self.scopes.running:
            self._stopped.set()
            with self._tick_lock:
                self._call_each(reversed(self.areas), "stop")
            self.registry.sync(on=False)
            self.scopes.running = False

    def _tick_until(self, stopped: Event) -> None:
        ticks = count(1)
        while not stopped.wait(TICK_SECONDS):
            # Nothing tells a plugin that a file was edited or that its last chat has gone, so look.
            if next(ticks) % TICKS_PER_RECONCILE == 0:
                self.reconcile()
            with self._tick_lock:
                if not stopped.is_set():
                    self._call_each(self.areas, "tick")

    def _call_each(self, areas: Iterable[Area], method: str) -> None:
        for area in areas:
            with self.events.contained(f"{type(area).__name__}.{method}"):
                getattr(area, method)()
