"""Living beside another Hindsight plugin: it does the work, and we keep it from holding a turn."""

import asyncio
from inspect import isawaitable, unwrap
from itertools import pairwise
from pathlib import Path
from typing import Any

from ...core.events import Problem, Recovered, log
from ...core.outcomes import FaultKind, Outcome, Unavailable
from ...core.settings import Settings
from ...guards.chain import GuardChain
from ...hindsight.api.faults import HindsightError
from ...hindsight.events import Activity
from ...runtime import Runtime
from .. import a0
from ..live_extensions import subclass
from ..scopes import Scopes

NAMES = ("a0hindsight", "a0_hindsight")
POINTS = (
    "monologue_start",
    "message_loop_start",
    "message_loop_prompts_before",
    "system_prompt",
    "message_loop_prompts_after",
    "before_main_llm_call",
)
"""Where a plugin can recall before the model is called."""
WAITED = "_memory_hardening_neighbour_wait"


class Neighbours:
    def __init__(self, runtime: Runtime, scopes: Scopes, chain: GuardChain) -> None:
        self._runtime = runtime
        self._scopes = scopes
        self._chain = chain
        self._stood_down: set[str] = set()

    def in_charge(self, agent: a0.Agent) -> bool:
        enabled, scope = a0.plugins().get_enabled_plugins(agent), a0.project_of(agent)
        name = next((name for name in NAMES if name in enabled), None)
        if name and scope not in self._stood_down:
            self._stood_down.add(scope)
            message = (
                f"The plugin {name} is on, so Memory Hardening neither recalls from Hindsight nor retains. "
                "To change over, import its settings on the dashboard and switch it off."
            )
            self._runtime.events.emit(
                Problem("hindsight_neighbour", scope, "Two Hindsight plugins are on", message)
            )
        elif not name:
            self.clash_ended(agent)
        return bool(name)

    def clash_ended(self, agent: a0.Agent) -> None:
        if self._stood_down and (scope := a0.project_of(agent)) in self._stood_down:
            self._stood_down.discard(scope)
            self._runtime.events.emit(Recovered("hindsight_neighbour", scope))

    def guard(self, live: Any) -> type:
        if not (scope := _origin(live)):
            return live  # type: ignore[no-any-return]

        async def execute(extension: Any, **kwargs: Any) -> None:
            async def theirs() -> None:
                if isawaitable(result := live.execute(extension, **kwargs)):
                    await result

            settings = self._scopes.settings_for(extension.agent)
            if settings and settings.hindsight_neighbour_guard_enabled:
                await self._run(scope, extension.agent, settings, theirs)
            else:
                await theirs()

        return subclass(live, execute=execute)

    async def _run(self, scope: str, agent: a0.Agent, settings: Settings, theirs: Any) -> None:
        """It stays on the chat's loop, with its own sessions. So if it blocks, only the breaker helps."""
        runtime, deadline = self._runtime, settings.hindsight_recall_deadline_ms / 1000
        started, waited = runtime.clock(), agent.loop_data.params_persistent
        step = f"{WAITED}_{max(agent.loop_data.iteration, 0)}"  # The turn's start counts with its first step.

        async def timed() -> None:
            try:
                await theirs()
            except Exception:
                log.exception("%s failed", scope)
                raise
            if runtime.clock() - started > deadline:
                raise HindsightError(FaultKind.TIMEOUT, f"no answer within {deadline:g} s")

        async def guarded() -> Unavailable | None:
            try:
                await self._chain.run(scope, settings, timed, deadline=deadline, linger=True)
            except Unavailable as refusal:
                return refusal
            return None

        task = runtime.watchdog.start(guarded(), settings, chat=agent.context.id, iteration=0).task
        # All of its extensions share one deadline in a step.
        await asyncio.wait([task], timeout=max(deadline - waited.get(step, 0.0), 0.01))
        seconds = runtime.clock() - started
        waited[step] = waited.get(step, 0.0) + seconds
        missed = Unavailable(Outcome.TIMEOUT, f"no answer within {deadline:g} s")
        if refusal := task.result() if task.done() and not task.cancelled() else missed:
            chat = agent.context.id
            runtime.events.emit(
                Activity("recall", refusal.outcome, scope, chat, seconds, detail=str(refusal))
            )


def _origin(live: Any) -> str:
    """`<plugin>/<file>` for a class that was loaded from a neighbour's folder."""
    code = getattr(unwrap(live.execute), "__code__", None)
    path = Path(code.co_filename if code else "")
    pairs = pairwise(path.parts)
    return next(
        (f"{name}/{live.__module__}" for parent, name in pairs if parent == "plugins" and name in NAMES), ""
    )
