"""Hindsight's area: follows each agent's turn, and serves its tools and its route."""

import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from time import monotonic
from typing import Any

from ...core.events import EventStream
from ...core.outcomes import PlainError, Unavailable
from ...core.settings import Settings
from ...core.text import well_formed
from ...hindsight.actions import ACTIONS, act
from ...hindsight.arguments import Arguments
from ...hindsight.backend import BACKEND, Hindsight
from ...hindsight.conversation import Conversation
from ...hindsight.database import UNWRITABLE
from ...hindsight.local.server import LocalServer
from ...hindsight.project.shared_banks import with_shared_bank
from ...hindsight.tools import call_tool, offered
from ...hindsight.typed_connection import try_typed
from ...hindsight.workspace import KEY_NAME, Workspace, local_port
from ...report.notices import Notices
from ...runtime import Runtime
from .. import a0
from ..answers import Answer, answering
from ..area import Area, ExtensionGuard
from ..config import SettingsCache, check_scope, scope_of, stored_secrets
from ..pins import EXTRA as PINS_EXTRA
from ..registry import Patch
from ..scopes import Scopes
from .chat_log import ChatLog
from .neighbours import POINTS, Neighbours
from .settings_import import import_settings
from .tool_prompts import unlisted_unless

# Keys of `agent.data`. The host does not save those that start with an underscore.
CONVERSATION = "_memory_hardening_hindsight"
OPENING = "_memory_hardening_hindsight_opening"
RETIRE_EVERY_SECONDS = 10
EXTRA = "hindsight_memories"
PROJECT_EXTRA = "hindsight_project"
WORKDIR_SECONDS = 30
_NUDGE = re.compile(r'\W*(?:json\W*)?"system_message"')


class HindsightArea(Area):
    def __init__(self, runtime: Runtime, scopes: Scopes, notices: Notices) -> None:
        self.runtime = runtime
        self._scopes = scopes
        self._notices = notices
        self.message_listeners: list[Callable[[a0.Agent, Workspace, str, bool], None]] = []
        """Each is told what the user said, and whether it interrupts a turn."""
        self.backend = Hindsight(
            runtime.data_dir,
            settings=runtime.settings,
            workspace_of=self._workspace_of,
            chain=runtime.chain(BACKEND),
            watchdog=runtime.watchdog,
            clock=runtime.clock,
            events=runtime.events,
        )
        self._neighbours = Neighbours(runtime, scopes, self.backend.chain)
        self._saved = SettingsCache()
        self._retire_at = 0.0
        runtime.events.subscribe(ChatLog(scopes))

    def patches(self) -> Sequence[Patch]:
        return (unlisted_unless(partial(self._scopes.is_on_anywhere, "hindsight_enabled")),)

    def extension_guards(self) -> Mapping[str, ExtensionGuard]:
        return dict.fromkeys(POINTS, self._neighbours.guard)

    def start(self) -> None:
        self.backend.start()

    def tick(self) -> None:
        if self.backend.backlog or self._notices.is_open(UNWRITABLE, ""):
            self.backend.try_disk()
        if (now := self.runtime.clock()) >= self._retire_at:
            self._retire_at = now + RETIRE_EVERY_SECONDS
            self.backend.retire_unused()

    def stop(self) -> None:
        self.backend.stop()

    def stats(self) -> dict[str, Any]:
        return {
            "hindsight": {"enabled": self.runtime.settings().hindsight_enabled, **self.backend.snapshot()}
        }

    def on_turn_starting(self, agent: a0.Agent) -> None:
        """The message entered the history before this turn's settings were read, so it is taken only now.

        Later steps call this too. After a switch-on in mid-turn, the answer would join an earlier question.
        """
        message = agent.last_user_message
        if message and message is not agent.data.get(OPENING):
            agent.data[OPENING] = message
            content = message.content
            if (
                isinstance(content, dict)
                and content.keys() & {"user_message", "attachments"}
                and "user_intervention" not in content
            ):
                speaker = "Delegating agent" if is_subagent(agent) else "User"
                self._user_said(agent, str(content.get("user_message", "")), speaker=speaker)

    def on_history_added(self, agent: a0.Agent, content: object) -> None:
        if not isinstance(content, dict):
            return
        if "user_intervention" in content:
            # It goes to the agent that is running, which may be a sub-agent that takes no part.
            hearer = agent if self.workspace(agent) else agent.context.agent0
            self._user_said(hearer, str(content["user_intervention"]), interrupts=True)
        elif "tool_result" in content and (workspace := self.workspace(agent)):
            tool, result = str(content.get("tool_name")), str(content["tool_result"])
            conversation, delegated = self._conversation(agent), tool == "call_subordinate"
            if delegated:
                conversation.resume()
            # A sub-agent that takes part has retained its answer itself.
            if tool != "response" and not (delegated and workspace.settings.hindsight_include_subagents):
                conversation.tool_returned(workspace, tool, result)

    def on_prompt_starting(self, agent: a0.Agent) -> None:
        self.on_turn_starting(agent)
        if workspace := self.workspace(agent):
            self._conversation(agent).start_recall(workspace)
        else:
            agent.data.pop(CONVERSATION, None)

    def on_prompt_built(self, agent: a0.Agent, loop_data: Any) -> Awaitable[None] | None:
        conversation = agent.data.get(CONVERSATION)
        return _inject(conversation, loop_data) if conversation else None

    def on_tool_finished(self, agent: a0.Agent, tool: str, response: Any) -> None:
        self.on_turn_starting(agent)
        if not ((response.break_loop or tool == "response") and (workspace := self.workspace(agent))):
            return
        if response.break_loop:
            self._conversation(agent).answering(workspace, str(response.message))
        else:  # An active goal or a messaging plugin has put its own words in the reply's place.
            arguments = agent.loop_data.current_tool.args
            self._conversation(agent).assistant_said(
                workspace, str(arguments.get("text") or arguments.get("message") or "")
            )

    def on_turn_ended(self, agent: a0.Agent, result: object) -> Awaitable[None] | None:
        """A turn that failed has no text for a result, and what came before it is retained all the same."""
        workspace, answer = self.workspace(agent), result if isinstance(result, str) else ""
        if answer:  # When a turn is cancelled, the last message may be the next one's already.
            self.on_turn_starting(agent)
        return self._conversation(agent).answered(workspace, answer) if workspace else None

    def offers(self, agent: a0.Agent | None, tool: str) -> bool:
        workspace = self.workspace(agent) if agent else None
        return bool(workspace and offered(workspace, tool))

    async def run_tool(
        self,
        agent: a0.Agent,
        tool: str,
        arguments: Mapping[str, object],
        call: Callable[..., Awaitable[str]] | None = None,
    ) -> str:
        """Whatever goes wrong, the model gets a sentence and the turn goes on."""
        with self.runtime.events.contained(tool):
            workspace = self.workspace(agent)
            if not (workspace and offered(workspace, tool)):
                return f"The tool {tool} is switched off. Go on without it."
            try:
                call = call or partial(call_tool, self.backend)
                return well_formed(await call(workspace, agent.context.id, tool, arguments))
            except PlainError as error:
                hint = error.fault.hint if isinstance(error, Unavailable) and error.fault else ""
                return well_formed(f"{tool} did not complete: {str(error).rstrip('.')}. {hint}".rstrip())
        return f"{tool} did not complete: an error inside Memory Hardening, shown in Agent Zero's console."

    @answering
    async def answer_route(self, body: object) -> Answer:
        if not isinstance(body, dict):
            raise PlainError('send a JSON object, such as {"action": "test"}')
        arguments = Arguments(body)
        action = arguments.text("action", choices=(*ACTIONS, "import_settings"))
        if action == "import_settings":
            return import_settings(dry_run=arguments.get("dry_run", False))
        workspace = self.requested_workspace(arguments)
        if action == "test" and "settings" in body:
            return await try_typed(self.backend, workspace, body)
        return await act(self.backend, workspace, action, body)

    def requested_workspace(self, arguments: Arguments, project: str = "") -> Workspace:
        """That of the `project` and `profile` in a request to a route."""
        project = arguments.get("project", project)
        profile = arguments.get("profile", _host_setting("agent_profile"))
        check_scope(project, profile)
        return self._workspace_of(project, profile)

    def _user_said(
        self, agent: a0.Agent, message: str, *, interrupts: bool = False, speaker: str = "User"
    ) -> None:
        if not (workspace := self.workspace(agent)):
            return
        if _NUDGE.match(message[:100]):  # The host's nudge button poses as the user.
            self._conversation(agent).resume()
        else:
            self._conversation(agent).user_said(workspace, message, interrupts=interrupts, speaker=speaker)
            for listener in self.message_listeners:
                listener(agent, workspace, message, interrupts)

    def workspace(self, agent: a0.Agent) -> Workspace | None:
        """None where Hindsight is off for this agent, or has stood down for another plugin."""
        settings = self._scopes.settings_for(agent)
        if not (settings and settings.hindsight_enabled and self._scopes.running):
            self._neighbours.clash_ended(agent)
            return None
        if not settings.hindsight_include_subagents and is_subagent(agent):
            return None
        workspace = self._build_workspace(settings, *scope_of(agent), a0.secrets(agent))
        return workspace if workspace.is_on and not self._neighbours.in_charge(agent) else None

    def local_server(self) -> LocalServer:
        key = os.environ.get(KEY_NAME, "")
        return LocalServer(self.runtime.root, self.runtime.settings(), stored_secrets(), key)

    def _workspace_of(self, project: str, profile: str) -> Workspace:
        """For work that has no chat, such as an item that was queued before a restart."""
        self._saved.refresh((project, profile), EventStream())  # Chats report a bad setting themselves.
        settings = self._saved.get((project, profile))
        return self._build_workspace(settings, project, profile, stored_secrets(project))

    def _build_workspace(
        self, settings: Settings, project: str, profile: str, secrets: Mapping[str, str]
    ) -> Workspace:
        folders, key = partial(_folders, project), os.environ.get(KEY_NAME, "")
        root, port = self.runtime.root, local_port(self.runtime.settings())
        local_key = self.local_server().key if port else None
        return with_shared_bank(
            Workspace(
                settings, project, profile, folders, secrets, key, root, local_port=port, local_key=local_key
            )
        )

    def _conversation(self, agent: a0.Agent) -> Conversation:
        conversation: Conversation | None = agent.data.get(CONVERSATION)
        if not conversation or conversation.backend is not self.backend:
            conversation = agent.data[CONVERSATION] = Conversation(
                self.backend, agent.context.id, agent.number
            )
        return conversation


async def _inject(conversation: Conversation, loop_data: Any) -> None:
    native = "\n".join(str(loop_data.extras_persistent.get(key, "")) for key in ("memories", "solutions"))
    project = loop_data.extras_temporary.get(PROJECT_EXTRA, "")
    pinned = loop_data.extras_temporary.get(PINS_EXTRA, "")
    if block := await conversation.block(f"{native}\n{pinned}\n{project}", len(project)):
        loop_data.extras_temporary[EXTRA] = block


def _host_setting(key: str) -> str:
    return str(a0.module("helpers.settings").get_settings().get(key) or "")


@lru_cache(maxsize=1)
def _workdir(period: float) -> str:
    """Read once a period: the host's settings are slow to read, and the scope `repo` asks at every step."""
    return _host_setting("workdir_path")


def _folders(project: str) -> list[Path]:
    folders = [_workdir(monotonic() // WORKDIR_SECONDS)]
    if project:
        folders.append(a0.module("helpers.projects").get_project_folder(project))
    return [a0.root() / folder for folder in folders if folder]


def is_subagent(agent: a0.Agent) -> bool:
    """One that the tool `parallel` starts is the first agent of a chat of its own."""
    return bool(agent.number or agent.context.get_data("_parallel_parent_context_id"))
