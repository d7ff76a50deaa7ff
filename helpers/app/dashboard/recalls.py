"""Reads off an agent what its latest recalls have put in the prompt."""

from collections.abc import Iterator

from ...host import a0
from ...host.guards.attempt import LATEST, Attempt
from ...host.guards.turn import PROMPT_KEYS, current_turn
from ...host.hindsight import CONVERSATION
from ...report.last_recalls import Recall


def in_prompt(agent: a0.Agent) -> Iterator[Recall]:
    content = agent.last_user_message.content if agent.last_user_message else ""
    question = str(content.get("user_message", "") if isinstance(content, dict) else content)
    chat, turn, attempt = agent.context.id, current_turn(agent), agent.data.get(LATEST)
    if turn and attempt and attempt.reported and attempt.is_current:
        ending = attempt.reported, attempt.seconds, attempt.detail
        yield Recall(
            "native", turn.scope, chat, attempt.started_at, question, *ending, _native(agent, attempt)
        )
    if (conversation := agent.data.get(CONVERSATION)) and (shown := conversation.shown):
        memories = [(memory.text, memory.scores and memory.scores.final) for memory in shown.memories]
        ending = shown.outcome, shown.seconds, shown.detail
        yield Recall("hindsight", shown.bank, chat, shown.started_at, question, *ending, memories)


def _native(agent: a0.Agent, attempt: Attempt) -> list[tuple[str, float | None]]:
    """The host's own search gives no scores, so then each block is shown whole."""
    memories: list[tuple[str, float | None]] = []
    for block in filter(None, map(agent.loop_data.extras_persistent.get, PROMPT_KEYS)):
        scored = [(text, score) for text, score in attempt.scores.items() if text in block]
        memories += scored or [(str(block), None)]
    return memories
