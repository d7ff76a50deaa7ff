"""Project memory's area: follows each chat, and serves its tools, its route and the local server."""

import asyncio
import os
from collections.abc import Awaitable, Mapping
from functools import partial
from typing import Any
from weakref import ref

from ...core.events import Problem, Recovered
from ...core.outcomes import PlainError
from ...hindsight.banks import named_target
from ...hindsight.local.home import Home
from ...hindsight.local.supervisor import Supervisor
from ...hindsight.project.chat import ProjectChat
from ...hindsight.project.memory import ProjectMemory
from ...hindsight.project.migration_job import MigrationJob
from ...hindsight.project.tools import call_tool
from ...hindsight.workspace import Workspace
from ...runtime import Runtime
from .. import a0
from ..answers import answering
from ..area import Area
from ..hindsight import CONVERSATION, PROJECT_EXTRA, HindsightArea, is_subagent
from ..scopes import Scopes
from ..stores import StoresArea
from .backup import HindsightBackup
from .route import Actions

CHAT = "_memory_hardening_project"
"""A key of `agent.data`. The host does not save those that start with an underscore."""


class ProjectMemoryArea(Area):
    def __init__(
        self, runtime: Runtime, scopes: Scopes, hindsight: HindsightArea, stores: StoresArea
    ) -> None:
        self.runtime = runtime
        self._scopes = scopes
        self._hindsight = hindsight
        self.memory = ProjectMemory(hindsight.backend, runtime.bulkhead)
        self.migration = MigrationJob(self.memory)
        self.supervisor = Supervisor(
            hindsight.backend,
            runtime.bulkhead,
            hindsight.local_server,
            lambda: os.path.isdir(Home.of(runtime.root, runtime.settings()).path),  # noqa: PTH112
        )
        self.backup = HindsightBackup(runtime, hindsight.backend, hindsight.local_server)
        actions = Actions(scopes, hindsight, stores, self.memory, self.migration, self.supervisor)
        self.answer_route = answering(actions.answer)
        self._complaints: dict[str, tuple[str, ...]] = {}
        hindsight.message_listeners.append(self._user_said)

    def tick(self) -> None:
        self.supervisor.tick()

    def stop(self) -> None:
        self.supervisor.close()

    def stats(self) -> dict[str, Any]:
        return {
            "project_memory": {
                "ingestion": self.memory.ingestions(),
                **self.migration.snapshot(),
                "local_server": dict(self.supervisor.status),
            }
        }

    def _user_said(self, agent: a0.Agent, workspace: Workspace, message: str, interrupts: bool) -> None:
        """From Hindsight's area, which knows what counts as a message."""
        self._complain(workspace)
        self._chat(agent, workspace).user_said(workspace, message, interrupts=interrupts)

    def on_prompt_starting(self, agent: a0.Agent) -> None:
        if chat := self._open_chat(agent):
            chat.start()

    def on_project_prompt(self, agent: a0.Agent, loop_data: Any) -> Awaitable[None] | None:
        """Before recall's block, which gets what is left of the budget."""
        chat = self._open_chat(agent)
        return _inject(chat, loop_data) if chat else None

    def on_prompt_built(self, agent: a0.Agent, loop_data: Any) -> Awaitable[None] | None:
        chat = self._open_chat(agent)
        return _after_recall(chat) if chat else None

    def on_turn_ended(self, agent: a0.Agent, result: object) -> None:
        if (chat := self._open_chat(agent)) and isinstance(result, str):
            chat.answered(result)

    def on_chat_closed(self, agent: a0.Agent) -> None:
        if self._hindsight.workspace(agent):
            self.memory.close_chat(agent.context.id)

    async def run_tool(self, agent: a0.Agent, tool: str, arguments: Mapping[str, object]) -> str:
        call = partial(call_tool, self.memory, self.supervisor)
        return await self._hindsight.run_tool(agent, tool, arguments, call)

    def _open_chat(self, agent: a0.Agent) -> ProjectChat | None:
        """None where Hindsight's area has let go of the agent, because it is off."""
        chat: ProjectChat | None = agent.data.get(CHAT) if CONVERSATION in agent.data else None
        current = chat and chat.memory is self.memory and chat.target.project == a0.project_of(agent)
        return chat if current else None

    def _chat(self, agent: a0.Agent, workspace: Workspace) -> ProjectChat:
        """A chat that moves to another project or bank starts afresh there."""
        chat = self._open_chat(agent)
        if not chat or chat.target != named_target(workspace):
            ask = partial(self._ask_utility_model, ref(agent))
            chat = agent.data[CHAT] = ProjectChat(
                self.memory, workspace, agent.context.id, agent.data, ask, subagent=is_subagent(agent)
            )
        return chat

    async def _ask_utility_model(self, asker: "ref[a0.Agent]", system: str, message: str) -> str:
        agent = asker()
        if not agent or not (settings := self._scopes.settings_for(agent)):
            raise PlainError("the chat has gone")

        async def call() -> str:
            # On the loop where the host runs its own background calls, whose connections belong to it.
            background = a0.module("helpers.defer").EventLoopThread("Background")
            asking = agent.call_utility_model(system=system, message=message, background=True)
            return str(await asyncio.wrap_future(background.run_coroutine(asking)) or "")

        deadline = settings.hindsight_reflect_timeout_seconds
        return await self.runtime.utility.run("survey", settings, call, deadline=deadline)

    def _complain(self, workspace: Workspace) -> None:
        scope, complaints = workspace.project, workspace.choice.complaints
        if self._complaints.get(scope, ()) != complaints:
            self._complaints[scope] = complaints
            kind, title = "hindsight_bank_rules", "Check the Hindsight bank settings"
            self.runtime.events.emit(
                Problem(kind, scope, title, " ".join(complaints)) if complaints else Recovered(kind, scope)
            )


async def _inject(chat: ProjectChat, loop_data: Any) -> None:
    if block := await chat.block():
        loop_data.extras_temporary[PROJECT_EXTRA] = block


async def _after_recall(chat: ProjectChat) -> None:
    """Areas are awaited in turn, and Hindsight's comes before ours."""
    chat.prompt_built()
