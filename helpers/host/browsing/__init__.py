"""The browser's area: the page's route, the agent's tool, reviews, and when each memory was recalled."""

import re
from typing import Any

from ...core.outcomes import PlainError
from ...recall.account import is_in_prompt
from ...report.notices import Notices
from ...runtime import Runtime
from .. import a0, tools
from ..answers import answering
from ..area import Area
from ..pins.board import PinBoard
from ..recall.turn import current_turn
from ..stores import StoresArea
from .recalled import Recalled
from .reviews import Reviews
from .route import MemoriesRoute
from .tool import ManageTool

_LOADED_ID = re.compile(r"^id: (.+)$", re.MULTILINE)


class BrowsingArea(Area):
    def __init__(self, runtime: Runtime, stores: StoresArea, board: PinBoard, notices: Notices) -> None:
        self._recalled, self._reviews = Recalled(runtime, stores.stores), Reviews(runtime)
        self._tool = ManageTool(runtime, board, notices)
        self.answer = answering(MemoriesRoute(stores, runtime.bulkhead, self._recalled, self._reviews).answer)

    def tick(self) -> None:
        self._recalled.save_if_due()

    def stop(self) -> None:
        self._reviews.stop_all()
        self._recalled.save()

    def on_turn(self, agent: a0.Agent) -> None:
        self._reviews.make_way()

    def on_prompt_built(self, agent: a0.Agent, **_: Any) -> None:
        self._reviews.make_way()
        if turn := current_turn(agent):
            shown = filter(is_in_prompt, turn.shown.candidates)
            self._recalled.note(turn.scope, [each.record.id for each in shown])

    def on_tool_finished(self, agent: a0.Agent, tool: str, response: Any) -> None:
        if tool in ("memory_load", "memory") and (turn := current_turn(agent)):
            self._recalled.note(turn.scope, _LOADED_ID.findall(str(response.message)))

    def on_manage_prompt(self, agent: a0.Agent, variables: dict[str, Any]) -> None:
        variables["offered"] = _has_memory(agent)

    async def on_manage_tool(self, agent: a0.Agent, arguments: dict[str, Any], response: Any) -> None:
        if _has_memory(agent):
            try:
                response.message = await self._tool.run(agent, arguments)
            except PlainError as error:
                response.message = tools.failure_message(error)


def _has_memory(agent: a0.Agent) -> bool:
    return "_memory" in a0.plugins().get_enabled_plugins(agent)
