"""What recall keeps for one message. It lives on the host's `LoopData`, and so ends with it."""

import asyncio
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from ...core.outcomes import Outcome
from ...recall.data import Recall
from .. import a0
from .attempt import Attempt
from .own import FILTERS

ATTRIBUTE = "_memory_hardening_turn"


@dataclass(eq=False)
class Turn:
    key: tuple[Any, str]
    """The user's message and the project. Either can change within a monologue, and that is a new turn."""
    scope: str
    memory_settings: dict[str, Any]
    """Those of `_memory`. The host takes milliseconds to read them, so once a turn is enough."""
    load: Future[None] | None = None
    latest: Attempt | None = None
    host_error: str | None = None
    """Why the host could not even start this step's recall."""
    recalled: bool = False
    shown: Recall = field(default_factory=lambda: Recall(()))
    """The memories in the prompt, which stay until a recall succeeds."""
    unstarted: dict[int, Any] = field(default_factory=dict)
    """By step, coroutines handed to the host that it may never start."""

    @property
    def attempt(self) -> Attempt | None:
        """The latest recall, until its result has reached the prompt or it has failed."""
        return self.latest if self.latest and not self.latest.delivered else None

    def awaits(self, agent: a0.Agent, attempt: Attempt) -> bool:
        """Whether the agent is still working on the message and the store of `attempt`."""
        if current_turn(agent) is not self:
            return False
        late = agent.loop_data.iteration != attempt.iteration
        return not late or a0.memory().get_agent_memory_subdir(agent) == self.scope

    def deliver(self, agent: a0.Agent) -> None:
        """Once the latest recall has ended: show what it found, unless the agent has moved on."""
        if (attempt := self.attempt) and attempt.task.done() and attempt.reported:
            attempt.delivered = True
            if attempt.found and self.awaits(agent, attempt):
                self.shown, self.recalled = attempt.found, True
                attempt.note_used()

    async def relay(self, agent: a0.Agent, attempt: Attempt) -> Any:
        """What the host's own task awaits. Newer hosts put the result in the prompt themselves."""
        # The host gives up after 30 s. Only with our own hard cap in place may the search outlive that.
        await (asyncio.wait([attempt.task]) if attempt.settings.watchdog_enabled else attempt.task)
        skipped = attempt.reported in (Outcome.BREAKER_OPEN, Outcome.THROTTLED)
        if attempt.failure and not skipped and not attempt.settings.recall_wait_guard_enabled:
            raise attempt.failure
        if not self.awaits(agent, attempt):
            return {}
        return attempt.work.returned if attempt.found else dict(self.shown.blocks)


def turn_of(agent: a0.Agent) -> Turn:
    if not (turn := current_turn(agent)):
        scope = a0.memory().get_agent_memory_subdir(agent)
        if (earlier := getattr(agent.loop_data, ATTRIBUTE, None)) and earlier.scope != scope:
            clear_prompt(agent)
        turn = Turn(_key(agent), scope, a0.plugins().get_plugin_config("_memory", agent) or {})
        setattr(agent.loop_data, ATTRIBUTE, turn)
    return turn


def current_turn(agent: a0.Agent) -> Turn | None:
    turn: Turn | None = getattr(agent.loop_data, ATTRIBUTE, None)
    message, project = _key(agent)
    return turn if turn and turn.key[0] is message and turn.key[1] == project else None


def is_from_person(agent: a0.Agent) -> bool:
    """A subordinate's message is its superior's, unless the user broke in while it was at work."""
    content = getattr(agent.last_user_message, "content", None)
    return agent.number == 0 or (isinstance(content, dict) and "user_intervention" in content)


def clear_prompt(agent: a0.Agent) -> None:
    for key in FILTERS:
        agent.loop_data.extras_persistent.pop(key, None)


def _key(agent: a0.Agent) -> tuple[Any, str]:
    return agent.last_user_message, a0.project_of(agent)
