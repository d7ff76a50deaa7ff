"""The one fault drill that may run, and its notice."""

from threading import RLock
from typing import Any, Literal

from ...core.events import Problem, Recovered
from ...guards.chain import GuardChain
from ...guards.drill import Drill
from ...runtime import Runtime

KIND = "fault_drill"


class Drills:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._lock = RLock()

    def start(
        self, chain: GuardChain, fault: Literal["slow", "failing"], seconds: float, delay: float
    ) -> None:
        clock = self._runtime.clock
        with self._lock:
            self.end()
            chain.drill = Drill(fault, delay, clock() + seconds, clock)
        target = "Hindsight" if chain.backend.name == "hindsight" else "the embedder"
        message = f"For {seconds:g} s, recalls meet {target} as if it were {fault}. No data is touched."
        self._runtime.events.emit(Problem(KIND, "", "A fault drill is running", message, "info"))

    def end(self) -> None:
        with self._lock:
            for chain in self._runtime.chains:
                chain.end_drill()
            self._runtime.events.emit(Recovered(KIND, ""))

    def end_if_due(self) -> None:
        with self._lock:
            if (running := self.snapshot()) and not running["remaining_sec"]:
                self.end()

    def snapshot(self) -> dict[str, Any] | None:
        for chain in self._runtime.chains:
            if drill := chain.drill:
                return {
                    "backend": chain.backend.name,
                    "fault": drill.fault,
                    "remaining_sec": drill.remaining,
                }
        return None
