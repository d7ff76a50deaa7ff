"""Writes turns and notes into the outbox.

Each line is written as it happens, and the chat's history is never read back. So no compaction, branch or
restart can repeat or lose one, and there is no watermark to go wrong.
"""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from ...core.events import EventStream
from ...core.redaction import REDACTED
from ..banks import Banks, Target, named_target
from ..events import Activity
from ..outbox.queue import Item, Outbox
from ..workspace import Workspace
from .transcript import COLLAPSED, Line, pack, split, written

UNFINISHED_TURN_SECONDS = 3600.0
BATCH_SECONDS = 600.0
SHORT_TURN_SECONDS = 30.0
"""How long a turn waits for the next before it is sent alone."""
TURN_CONTEXT = "A conversation between a user and their assistant, Agent Zero"
_HIDDEN = re.compile(rf"{re.escape(REDACTED)}|§§secret\(")


@dataclass
class Retainer:
    outbox: Outbox
    banks: Banks
    wake_sender: Callable[[], None]
    events: EventStream
    now: Callable[[], float]

    def add_line(self, workspace: Workspace, chat: str, agent: int, line: Line, *, ends_turn: bool) -> None:
        settings, named = workspace.settings, named_target(workspace)
        writer = json.dumps([chat, agent, named.server, named.bank, named.project])
        draft, limit = self.outbox.draft(writer), settings.hindsight_retain_context_chars
        earlier = [draft.document["content"]] if draft else []
        label = workspace.clean(f"{line.speaker[:60]}: ")
        pieces = list(split(written(line, workspace), limit, label))
        if not (contents := pack([*earlier, *pieces], limit)):
            return
        before = draft.progress if draft else {"turns": 0, "chars": 0}
        progress = {"turns": before["turns"] + ends_turn, "chars": before["chars"] + sum(map(len, pieces))}
        shortest = settings.hindsight_retain_min_chars if settings.hindsight_retain_policy_enabled else 0
        if not ends_turn:
            hold = UNFINISHED_TURN_SECONDS
        elif progress["turns"] < settings.hindsight_retain_every_turns:
            hold = BATCH_SECONDS
        elif progress["chars"] < shortest:
            hold = SHORT_TURN_SECONDS
        else:
            hold = 0.0
        items = [self.item(workspace, "turn", chat, content, TURN_CONTEXT) for content in contents]
        items[-1] = replace(items[-1], progress=progress)
        target = self.banks.target(workspace)
        ids = self.queue(target, items, writer=writer, hold=hold)
        if ends_turn and hold:
            chars, detail = len(contents[-1]), f"it waits up to {hold:.0f} s for the next turn"
            self.events.emit(
                Activity("retain", "held", target.bank, chat, 0, 1, chars, 0, detail, (ids[-1],))
            )

    def item(
        self,
        workspace: Workspace,
        kind: str,
        chat: str,
        content: str,
        context: str,
        *,
        tags: Sequence[str] | None = None,
        prefix: str = "",
    ) -> Item:
        """`content` must be clean already, since it may be a piece of a longer text. `tags` replace ours."""
        settings, clean = workspace.settings, workspace.clean
        tag_repos = tags is None and settings.hindsight_retain_repo_tags
        if tags is None:
            tags = list(settings.hindsight_retain_tags)
            if workspace.project and settings.hindsight_retain_project_tag:
                tags.append(f"project:{workspace.project}")
        tags, context = list(dict.fromkeys(map(clean, tags))), clean(context)
        # The same text from any chat is one document, and no other text can ever replace it.
        digest = hashlib.sha256(json.dumps([content, sorted(tags)]).encode()).hexdigest()[:32]
        prefix = re.sub(r"[^\w:.-]+", "-", clean(prefix or settings.hindsight_retain_document_prefix))[:64]
        metadata = {
            "source": "agent-zero",
            "kind": kind,
            "profile": clean(workspace.profile),
            "bank_strategy": settings.hindsight_bank_scope,
            "chat_id": clean(chat),
            "redactions": str(len(_HIDDEN.findall(" ".join([content, context, *tags])))),
            "collapsed_tool_results": str(content.count(COLLAPSED)),
        }
        document = {
            "content": content,
            "context": context,
            "document_id": f"{prefix}-{digest}".lstrip("-"),
            "timestamp": datetime.fromtimestamp(self.now(), UTC).isoformat(),
            "tags": tags,
            "metadata": metadata,
            # By default the server consolidates each set of tags apart, and repo tags would fragment it.
            "observation_scopes": "shared",
        }
        return Item(kind, chat, document, tag_repos)

    def queue(
        self, target: Target, items: Sequence[Item], *, writer: str | None = None, hold: float = 0.0
    ) -> list[int]:
        try:
            ids = self.outbox.add(target, items, writer=writer, hold=hold)
        finally:
            self.wake_sender()  # It also reports a full outbox.
        if queued := items[:-1] if hold else items:
            chars = sum(len(item.document["content"]) for item in queued)
            chat, count = items[0].chat, len(queued)
            self.events.emit(
                Activity("retain", "queued", target.bank, chat, 0, count, chars, ids=(*ids[:count],))
            )
        return ids
