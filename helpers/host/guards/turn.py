"""What the guards keep for one message. It lives on the host's `LoopData`, and so ends with it."""

from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .. import a0

if TYPE_CHECKING:
    from .attempt import Attempt

ATTRIBUTE = "_memory_hardening_turn"
PROMPT_KEYS = ("memories", "solutions")


@dataclass(eq=False)
class Turn:
    key: tuple[Any, str]
    """The user's message and the project. Either can change within a monologue, and that is a new turn."""
    scope: str
    memory_settings: dict[str, Any]
    """Those of `_memory`. The host takes milliseconds to read them, so once a turn is enough."""
    load: Future[None] | None = None
    attempt: "Attempt | None" = None
    """The latest recall, until its result has reached the prompt or it has failed."""
    host_error: str | None = None
    """Why the host could not even start this step's recall."""
    recalled: bool = False
    kept: dict[str, Any] = field(default_factory=dict)
    """The memories in the prompt, which stay until a recall succeeds."""
    unstarted: dict[int, Any] = field(default_factory=dict)
    """By step, coroutines handed to the host that it may never start."""


def turn_of(agent: a0.Agent) -> Turn:
    if not (turn := current_turn(agent)):
        scope = a0.memory().get_agent_memory_subdir(agent)
        if (earlier := getattr(agent.loop_data, ATTRIBUTE, None)) and earlier.scope != scope:
            for key in PROMPT_KEYS:
                agent.loop_data.extras_persistent.pop(key, None)
        turn = Turn(_key(agent), scope, a0.plugins().get_plugin_config("_memory", agent) or {})
        setattr(agent.loop_data, ATTRIBUTE, turn)
    return turn


def current_turn(agent: a0.Agent) -> Turn | None:
    turn: Turn | None = getattr(agent.loop_data, ATTRIBUTE, None)
    message, project = _key(agent)
    return turn if turn and turn.key[0] is message and turn.key[1] == project else None


def _key(agent: a0.Agent) -> tuple[Any, str]:
    return agent.last_user_message, a0.project_of(agent)
