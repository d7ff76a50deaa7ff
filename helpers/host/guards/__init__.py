"""The guards' area: puts recall, memorize and store loading behind the pipeline."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ...core.events import Counted
from ...core.origin import Origin, origin
from ...core.outcomes import PlainError
from ...report.guard_stats import guard_sections
from ...report.health import HealthProbe
from .. import a0
from ..area import Area, ExtensionGuard
from ..registry import Patch
from ..timers import sweep_cancelled_timers
from .loading import Loading
from .local_models import one_build_at_a_time
from .memorize import Memorizing
from .recall import POINT, Recalling
from .recall_wait import RecallWaiting
from .utility import UtilityCalls

if TYPE_CHECKING:
    from ...app.plugin import Plugin


class GuardsArea(Area):
    def __init__(self, plugin: "Plugin") -> None:
        self.plugin, self.runtime = plugin, plugin.runtime
        self.loading = Loading(plugin)
        self._recalling = Recalling(plugin, self.loading)
        self.waiting = RecallWaiting(plugin)
        self._memorizing = Memorizing(plugin)
        self._utility = UtilityCalls(plugin)
        self._health = HealthProbe(self.runtime, a0.loops)
        self._sleep_ticks: dict[str, tuple[float, int]] = {}

    def patches(self) -> Sequence[Patch]:
        parts = (self.loading, self._recalling, self._memorizing)
        return (one_build_at_a_time(), *(patch for part in parts for patch in part.patches()))

    def extension_guards(self) -> Mapping[str, ExtensionGuard]:
        return {
            "monologue_start": self.loading.guard_extension,
            POINT: lambda live: self.waiting.guard_extension(self._recalling.guard_extension(live)),
            "monologue_end": self._memorizing.guard_extension,
        }

    def start(self) -> None:
        # A turn that stock began meets our patches now, and would end on a refusal for an outage long past.
        self.runtime.memory.reset()
        self._memorizing.start()

    def tick(self) -> None:
        self._health.tick()
        self._memorizing.tick()
        sweep_cancelled_timers(a0.loops().values())

    def stop(self) -> None:
        self._memorizing.stop()
        self.runtime.watchdog.cancel_all()
        self.loading.unguard_loaded_stores()

    def stats(self) -> dict[str, Any]:
        ticks = {
            source: {"last_tick_age_sec": self.runtime.clock() - at, "tick_count": count}
            for source, (at, count) in self._sleep_ticks.copy().items()
        }
        return {
            **guard_sections(self.runtime),
            "memorize_watchdogs": self._memorizing.watchdog.snapshot(),
            "coroutine_guard": {"closed": 0, "ticks": ticks},
        }

    def on_sleep_tick(self, agent: None, source: str) -> None:
        self._sleep_ticks[source] = (self.runtime.clock(), self._sleep_ticks.get(source, (0, 0))[1] + 1)

    def on_boot(self, agent: None) -> None:
        self.loading.warm_default_store()

    def on_embedder_changed(self, agent: None) -> None:
        """The old model's failures say nothing about the new one."""
        self.runtime.memory.reset()
        self.loading.forget_refusals()

    def on_turn(self, agent: a0.Agent) -> None:
        self.loading.name_caller(agent)
        self._recalling.check_host(agent)

    def on_utility_call(self, agent: a0.Agent, call_data: dict[str, Any]) -> None:
        self._utility.guard(agent, call_data)

    def on_tool(self, agent: a0.Agent) -> None:
        """A tool that memory fails gives the agent the reason as its result, and the turn goes on."""
        if not (tool := agent.loop_data.current_tool):
            return
        origin.set(Origin("tool", agent.context.id))  # Also for a turn that began with the plugin off.
        execute = tool.execute

        async def guarded(**arguments: Any) -> Any:
            try:
                return await execute(**arguments)
            except PlainError as error:
                self.plugin.events.emit(Counted("recall_wait_guard", "errors_caught"))
                message = f"The memory tool did not complete: {str(error).rstrip('.')}."
                return a0.module("helpers.tool").Response(message=message, break_loop=False)

        tool.execute = guarded
