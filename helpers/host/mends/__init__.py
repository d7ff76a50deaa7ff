"""The hot patches' area: mends what the built-in memory gets quietly wrong."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from .. import a0
from ..area import Area
from ..registry import Patch
from . import scan
from .arguments import ToolArguments
from .consolidation import AtomicConsolidation
from .filters import FilterErrors
from .forget import SafeForget
from .keywords import KeywordFallback
from .knowledge import KnowledgeImport, ProjectIsolation
from .marker import BackgroundMarker
from .mend import memory_class
from .quality import QualityReport
from .search import EmbedOnce, ExactFilter, QueryFit
from .secrets import SecretMasking
from .tool_call import ToolCall, action_of, current_tool
from .writes import NoDuplicates, PlainMetadata

if TYPE_CHECKING:
    from ...app.plugin import Plugin

ASKS_OFTEN = "Asking the host for each patch's switch takes longer than the patches do."


class MendsArea(Area):
    def __init__(self, plugin: "Plugin") -> None:
        self.plugin, self.runtime = plugin, plugin.runtime
        self._arguments, self._masking = ToolArguments(plugin), SecretMasking(plugin)
        keywords, marker = KeywordFallback(plugin), BackgroundMarker(plugin)
        plugin.guards.waiting.fallback = partial(keywords.recall, marker=marker)
        # Innermost first. A write is staged, made plain, masked and only then compared with what is stored.
        self._mends = (
            ExactFilter(plugin),
            FilterErrors(plugin),
            EmbedOnce(plugin),
            NoDuplicates(plugin),
            QueryFit(plugin),
            keywords,
            self._masking,
            marker,
            PlainMetadata(plugin),
            self._arguments,
            SafeForget(plugin),
            AtomicConsolidation(plugin),
            ProjectIsolation(plugin),
            KnowledgeImport(plugin),
            QualityReport(plugin),
        )

    def patches(self) -> Sequence[Patch]:
        writes = dict.fromkeys(
            ("insert_documents", "update_documents"), self.plugin.guards.loading.asking_once
        )
        outermost = Patch("switches", ASKS_OFTEN, memory_class, writes, optional=True)
        return [*(patch for mend in self._mends for patch in mend.patches()), outermost]

    def start(self) -> None:
        self._masking.forget_managers()

    tick = start

    async def scan_for_secrets(self, request: object) -> dict[str, Any]:
        return await scan.answer(self.plugin, request)

    def on_memory_tool(self, agent: a0.Agent, tool_name: str) -> None:
        if not (tool_name.startswith("memory") and (tool := agent.loop_data.current_tool)):
            return
        execute, settings = tool.execute, self.plugin.settings_for(agent)

        async def mended(**arguments: Any) -> Any:
            if not (action := action_of(tool_name, arguments)):
                return await execute(**arguments)
            token = current_tool.set(call := ToolCall(action, arguments))
            try:
                normalise = settings and settings.tool_arguments_enabled
                response = await execute(**(self._arguments.normalise(call) if normalise else arguments))
            finally:
                current_tool.reset(token)
            response.message = "\n\n".join([*dict.fromkeys(call.notes), response.message])
            return response

        tool.execute = mended
