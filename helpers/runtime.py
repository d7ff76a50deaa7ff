"""Builds the parts that every area shares, and owns their live state."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import monotonic

from .core.clock import Clock
from .core.events import EventStream
from .core.settings import Settings
from .guards.bulkhead import Bulkhead
from .guards.chain import Backend, GuardChain
from .guards.faults import classify
from .guards.watchdog import RecallWatchdog

MEMORY = Backend(
    name="memory",
    title="Memory is degraded",
    classify=partial(classify, role="embedding model"),
    timeout_hint="Check that the embedding model is running. If it is only slow, raise recall_deadline_sec.",
    section="rate_limiter.stats",
)
UTILITY = Backend(
    name="utility",
    title="Memory cannot use the utility model",
    classify=partial(classify, role="utility model"),
    timeout_hint="Check that the utility model is running and not overloaded.",
    section="utility",
    global_breaker=False,
)


class Runtime:
    def __init__(self, root: Path, settings: Callable[[], Settings], clock: Clock = monotonic) -> None:
        self.root = root
        """Agent Zero's folder, to which configured directories are relative."""
        self.data_dir = root / "usr" / "memory_hardening"
        self.settings = settings
        """The global scope's, as they are now."""
        self.clock = clock
        self.events = EventStream()
        self.bulkhead = Bulkhead(clock, self.events, lambda: settings().bulkhead_threads)
        self.watchdog = RecallWatchdog(clock, self.events)
        self.chains: list[GuardChain] = []
        self.memory = self.chain(MEMORY)
        self.utility = self.chain(UTILITY)

    def chain(self, backend: Backend) -> GuardChain:
        """A new chain, which `reset_breakers` will reach."""
        self.chains.append(GuardChain(backend, self.clock, self.events))
        return self.chains[-1]

    def reset_breakers(self, scope: str | None) -> bool:
        reset = [chain.reset(scope) for chain in self.chains]
        return any(reset)
