"""Reads off an agent what its latest recalls have put in the prompt."""

from collections.abc import Iterator

from ...host import a0
from ...host.hindsight import CONVERSATION
from ...host.recall.turn import current_turn
from ...report.last_recalls import LastRecall


def in_prompt(agent: a0.Agent) -> Iterator[LastRecall]:
    content = agent.last_user_message.content if agent.last_user_message else ""
    question = str(content.get("user_message", "") if isinstance(content, dict) else content)
    chat, turn = agent.context.id, current_turn(agent)
    if turn and (attempt := turn.latest) and attempt.reported and turn.awaits(agent, attempt):
        # A recall of the host's own may not say what it found, and then each block is shown whole.
        blocks = [(str(block), None) for block in turn.shown.blocks.values()]
        ending = attempt.reported, attempt.seconds, attempt.detail
        yield LastRecall(
            "native", turn.scope, chat, attempt.started_at, question, *ending, blocks, turn.shown
        )
    if (conversation := agent.data.get(CONVERSATION)) and (shown := conversation.shown):
        memories = [(memory.text, memory.scores and memory.scores.final) for memory in shown.memories]
        ending = shown.outcome, shown.seconds, shown.detail
        yield LastRecall("hindsight", shown.bank, chat, shown.started_at, question, *ending, memories)
