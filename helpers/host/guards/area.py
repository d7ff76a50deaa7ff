"""The guards' area: puts store loading, embedders, the utility model and tools behind the guards."""

from collections.abc import Sequence
from typing import Any

from ...core.origin import Origin, origin
from ...report.guard_stats import guard_sections
from ...report.health import HealthProbe
from ...runtime import Runtime
from .. import a0, stock_faults, tools
from ..area import Area
from ..callers import calling_agent
from ..embedders import Embedders, one_build_at_a_time
from ..hot_patches import HotPatches
from ..registry import Patch
from ..timers import sweep_cancelled_timers
from .loading import Loading
from .utility import UtilityCalls


class GuardsArea(Area):
    def __init__(self, runtime: Runtime, patches: HotPatches, embedders: Embedders, loading: Loading) -> None:
        self._runtime, self._patches, self._embedders, self._loading = runtime, patches, embedders, loading
        self._utility = UtilityCalls(runtime)
        self._health = HealthProbe(runtime, a0.loops)
        self._sleep_ticks: dict[str, tuple[float, int]] = {}

    def patches(self) -> Sequence[Patch]:
        return (
            one_build_at_a_time(self._embedders.building),
            stock_faults.one_loop_start_at_a_time(),
            stock_faults.cut_cache_files_are_misses(self._runtime.events),
            *self._loading.patches(),
            *self._patches.rows(),
        )

    def start(self) -> None:
        # A turn that stock began meets our patches now, and would end on a refusal for an outage long past.
        self._runtime.memory.forget()
        self._patches.secrets.forget_managers()

    def tick(self) -> None:
        self._patches.secrets.forget_managers()
        self._health.tick()
        sweep_cancelled_timers(a0.loops().values())

    def stop(self) -> None:
        self._embedders.unguard_stock()

    def stats(self) -> dict[str, Any]:
        ticks = {
            source: {"last_tick_age_sec": self._runtime.clock() - at, "tick_count": count}
            for source, (at, count) in self._sleep_ticks.copy().items()
        }
        return {**guard_sections(self._runtime), "coroutine_guard": {"closed": 0, "ticks": ticks}}

    def on_sleep_tick(self, agent: None, source: str) -> None:
        self._sleep_ticks[source] = (self._runtime.clock(), self._sleep_ticks.get(source, (0, 0))[1] + 1)

    def on_boot(self, agent: None) -> None:
        self._loading.warm_default_store()

    def on_embedder_changed(self, agent: None) -> None:
        """The old model's failures say nothing about the new one."""
        self._runtime.memory.forget()
        self._embedders.forget_refusals()

    def on_turn(self, agent: a0.Agent) -> None:
        calling_agent.set(agent)

    def on_utility_call(self, agent: a0.Agent, call_data: dict[str, Any]) -> None:
        self._utility.guard(agent, call_data)

    def on_tool(self, agent: a0.Agent) -> None:
        if tool := agent.loop_data.current_tool:
            # Also for a turn that began with the plugin off.
            calling_agent.set(agent)
            origin.set(Origin("tool", agent.context.id))
            tools.guard(tool, self._patches, self._runtime.events)
