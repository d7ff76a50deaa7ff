"""A line in the chat for each recall and retain."""

from dataclasses import dataclass
from typing import Any

from ...core.events import Event
from ...core.outcomes import Outcome
from ...core.text import well_formed
from ...hindsight.events import Activity
from .. import a0
from ..scopes import Scopes

MOST_FOLLOWED = 1000
_WRITES = ("git_history", "survey", "page_set_up", "ingest")
_GOOD = {
    Outcome.OK: "found",
    Outcome.EMPTY: "nothing new",
    "late": "found late",
    "held": "queued",
    "queued": "queued",
    "stored": "stored",
}


@dataclass
class _Queued:
    line: Any
    activity: Activity
    left: int


class ChatLog:
    def __init__(self, scopes: Scopes) -> None:
        self._scopes = scopes
        self._queued: dict[int, _Queued] = {}

    def __call__(self, event: Event) -> None:
        if not isinstance(event, Activity) or not event.chat:
            return
        if event.outcome == "stored" and (queued := self._queued.pop(event.ids[0], None)):
            queued.left -= 1
            if not queued.left:
                queued.line.update(content=_describe(queued.activity, "stored", event.seconds))
            return
        chat = a0.contexts().get(event.chat)
        settings = self._scopes.settings_for(chat.agent0) if hasattr(chat, "agent0") else None
        if not (settings and settings.hindsight_log_enabled):
            return
        kind = "info" if settings.hindsight_observability_verbose else "util"
        line = chat.log.log(
            type=kind if event.outcome in _GOOD else "warning",
            content=_describe(event, event.outcome, event.seconds),
            update_progress="none",
        )
        if event.outcome == "queued" and len(self._queued) < MOST_FOLLOWED:
            self._queued |= dict.fromkeys(event.ids, _Queued(line, event, len(event.ids)))


def _describe(activity: Activity, outcome: str, seconds: float) -> str:
    figures = [f"bank {activity.bank}"]
    if activity.items:
        one, many = ("memory", "memories") if activity.action in ("recall", "reflect") else ("item", "items")
        chars = activity.chars_received or activity.chars_sent
        figures += [f"{activity.items} {one if activity.items == 1 else many}", f"{chars:,} characters"]
    if outcome not in ("held", "queued"):
        figures.append(f"{seconds * 1000:,.0f} ms")
    word = _GOOD.get(outcome) or outcome.replace("_", ", ")
    if outcome == Outcome.OK and activity.action in _WRITES:
        word = "done"
    elif outcome == Outcome.OK and not activity.items:
        word = _GOOD[Outcome.EMPTY]
    reason = f": {activity.detail}" if activity.detail else ""
    return well_formed(
        f"Hindsight {activity.action.replace('_', ' ')}: {word} ({', '.join(figures)}){reason}"
    )
