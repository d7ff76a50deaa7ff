"""The write area: which of the host's classes and functions it takes over."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...runtime import Runtime
from .. import a0
from ..area import Area, ExtensionGuard
from ..hot_patches import HotPatches
from ..knowledge import Knowledge
from ..registry import Patch
from ..scopes import Scopes
from ..stores import stock_cosine
from .admission import Admission
from .changes import Changes
from .consolidation import Consolidation
from .forgetting import Forgetting
from .memorize import MemorizeJobs


class WriteArea(Area):
    def __init__(self, runtime: Runtime, scopes: Scopes, patches: HotPatches, knowledge: Knowledge) -> None:
        self._patches, self._knowledge = patches, knowledge
        self._admission = Admission(patches)
        self._jobs = MemorizeJobs(runtime, scopes, self._admission)
        self.dropped = self._admission.dropped
        self._forgetting = Forgetting(runtime)
        self.retry_queue, self.forgotten = self._jobs.queue, self._forgetting.forgotten

    def patches(self) -> Sequence[Patch]:
        return (
            Changes(self._patches, self._forgetting).patch(),
            stock_cosine.patch(self._patches.settings),
            *self._jobs.patches(),
            *Consolidation(self._patches).patches(),
            *self._knowledge.patches(),
            *self._admission.patches(),
        )

    def extension_guards(self) -> Mapping[str, ExtensionGuard]:
        return {"monologue_end": self._jobs.guard_extension}

    def start(self) -> None:
        self._jobs.start()

    def tick(self) -> None:
        self._jobs.tick()

    def stop(self) -> None:
        self._jobs.stop()
        self.dropped.remove(lambda text: True)

    def on_history_added(self, agent: a0.Agent, content: object) -> None:
        self._forgetting.hear(agent.context.id, content)

    def stats(self) -> dict[str, Any]:
        waiting = self.retry_queue.waiting
        return {
            "memorize_queue": {"waiting": waiting.total(), "stores": dict(waiting)},
            "memorize_watchdogs": self._jobs.watchdog.snapshot(),
        }

    async def on_prompt_built(self, agent: a0.Agent, **_: Any) -> None:
        self._admission.note_shown(agent)
