"""The Hindsight backend without a host, with clocks that a test can put forward."""

import asyncio
import time

from helpers.core.events import EventStream, InternalError, Problem, Recovered
from helpers.core.settings import resolve
from helpers.guards.chain import GuardChain
from helpers.guards.watchdog import RecallWatchdog
from helpers.hindsight.actions import act
from helpers.hindsight.backend import BACKEND, Hindsight
from helpers.hindsight.banks import named_target
from helpers.hindsight.conversation import Conversation
from helpers.hindsight.events import Activity
from helpers.hindsight.project.shared_banks import with_shared_bank
from helpers.hindsight.tools import call_tool
from helpers.hindsight.workspace import Workspace
from tests.harness import eventually

from .bank import unique
from .hindsight_server import KEY

LONG_ANSWER = "That is noted, and I will keep it in mind for whatever we go on to build from here."


def plugin_settings(url, **changes):
    """Keys without their prefix. Each test gets banks of its own, in which one item is one memory."""
    usual = {
        "enabled": True,
        "base_url": url,
        "api_key": KEY,
        "bank_id_prefix": unique("t"),
        "retain_extraction_mode": "chunks",
        "enable_observations": False,
        "handoff_enabled": False,
        "pages_enabled": False,
        # Far longer than the defaults, so that a busy machine fails no test.
        "recall_deadline_ms": 60_000,
        "recall_http_timeout_seconds": 60,
        "retain_timeout_seconds": 60,
        "bank_config_timeout_seconds": 60,
    }
    return {"rate_limiter_enabled": False, **prefixed(**usual | changes)}


def prefixed(**settings):
    return {f"hindsight_{key}": value for key, value in settings.items()}


class Rig:
    def __init__(self, folder, url):
        self.folder = folder
        self.saved = plugin_settings(url)
        self.secrets = {}
        self.of_project = {}
        self.seen = []
        self._ahead = 0.0
        self.configure()
        self._build()

    def configure(self, unprefixed=None, **changes):
        self.saved |= prefixed(**changes) | (unprefixed or {})
        self.settings, complaints = resolve(self.saved)
        assert not complaints

    def workspace(self, project="", profile="agent0"):
        folders = [self.folder / "work", *([self.folder / "projects" / project] if project else [])]
        settings = resolve(self.saved | own)[0] if (own := self.of_project.get(project)) else self.settings
        return with_shared_bank(
            Workspace(settings, project, profile, lambda: folders, self.secrets, host_root=self.folder)
        )

    def bank(self, project=""):
        return named_target(self.workspace(project)).bank

    def chat(self, project="", chat_id=None, agent=0):
        return RigChat(self, project, chat_id or unique("chat"), agent)

    def tool(self, name, project="", **arguments):
        return asyncio.run(
            call_tool(self.backend, self.workspace(project), "", f"hindsight_{name}", arguments)
        )

    def act(self, action, project="", **arguments):
        return asyncio.run(act(self.backend, self.workspace(project), action, arguments))

    def items(self, state=None):
        return self.act("list", state=state, limit=500)["items"]

    def skip(self, seconds):
        async def wake(parts):
            parts.sender.wake()

        self._ahead += seconds
        self.backend.submit(wake).result()

    def hurry(self, condition, step=5):
        """Wait for `condition` while each look puts the clocks forward, past any backoff."""
        return eventually(lambda: condition() or self.skip(step))

    def drain(self):
        self.hurry(lambda: not [item for item in self.items() if item["state"] in ("queued", "sent")], step=1)

    def outcomes(self, action):
        return [
            event.outcome for event in self.seen if isinstance(event, Activity) and event.action == action
        ]

    def told(self, kind):
        return [event for event in self.seen if isinstance(event, Problem) and event.kind == kind]

    def open_problems(self):
        problems = {}
        for event in list(self.seen):
            if isinstance(event, Problem) and not event.passing:
                problems[event.kind, event.scope] = event.message
            elif isinstance(event, Recovered):
                problems.pop((event.kind, event.scope), None)
        return {kind: message for (kind, _), message in problems.items()}

    def restart(self):
        self.backend.stop()
        self._build()

    def close(self):
        self.backend.stop()
        assert not [event for event in self.seen if isinstance(event, InternalError)]

    def _build(self):
        def clock():
            return time.monotonic() + self._ahead

        events = EventStream()
        events.subscribe(lambda event: self.seen.append(event))
        self.backend = Hindsight(
            self.folder,
            settings=lambda: self.settings,
            workspace_of=self.workspace,
            chain=GuardChain(BACKEND, clock, events),
            watchdog=RecallWatchdog(clock, events),
            clock=clock,
            events=events,
            now=lambda: time.time() + self._ahead,
        )
        self.backend.start()


class RigChat:
    """Calls a `Conversation` in the host's order, each time from a new event loop."""

    def __init__(self, rig, project, chat_id, agent=0):
        self.id = chat_id
        self._rig, self.project = rig, project
        self.conversation = Conversation(rig.backend, self.id, agent)

    @property
    def workspace(self):
        return self._rig.workspace(self.project)

    def ask(self, message, native="", **options):
        """The block in the first step's prompt."""
        self.conversation.user_said(self.workspace, message, **options)
        return self.step(native)

    def step(self, native=""):
        self.conversation.start_recall(self.workspace)
        return asyncio.run(self.conversation.block(native))

    def tool_returned(self, tool, result):
        self.conversation.tool_returned(self.workspace, tool, result)

    def answer(self, text=LONG_ANSWER):
        asyncio.run(self.conversation.answered(self.workspace, text))

    def tell(self, message, answer=LONG_ANSWER):
        """A turn without a recall."""
        self.conversation.user_said(self.workspace, message)
        self.answer(answer)
