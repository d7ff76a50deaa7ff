"""Keeps the outbox's figures for `stats`, and its notices in step with what it holds."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ...core.events import EventStream, Problem, Recovered
from ..banks import Target
from .queue import STATES, Group, Outbox

WARNING_SHARE = 0.8
STUCK_SECONDS = 1800


class OutboxMonitor:
    def __init__(self, events: EventStream, now: Callable[[], float]) -> None:
        self._events = events
        self._now = now
        self._open: dict[tuple[str, str], Problem] = {}
        self._failing: set[str] = set()
        self.figures: dict[str, Any] = {}

    def review(self, outbox: Outbox, groups: Sequence[Group], troubles: Mapping[Target, str]) -> None:
        """`troubles` says why each target that cannot be served cannot."""
        counts: Counter[str] = Counter()
        for group in groups:
            counts[group.state] += group.items
        size, limit = outbox.size(), outbox.limit()
        oldest = min((group.oldest_at for group in groups if group.state != "draft"), default=None)
        self.figures = {state: counts[state] for state in STATES}
        self.figures |= {"size_bytes": size, "limit_bytes": limit, "oldest_at": oldest}

        problems = {
            (p.kind, p.scope): p
            for p in (*self._of_targets(outbox, groups, troubles), *_of_size(size, limit))
        }
        for key, problem in problems.items():
            if self._open.get(key) != problem:
                self._events.emit(problem)
        failing = {group.target.bank for group in groups if group.failures and group.state != "parked"}
        over = self._open.keys() - problems.keys()
        for kind, scope in over | {("hindsight_retain_failed", bank) for bank in self._failing - failing}:
            self._events.emit(Recovered(kind, scope))
        self._open, self._failing = problems, failing

    def _of_targets(
        self, outbox: Outbox, groups: Sequence[Group], troubles: Mapping[Target, str]
    ) -> Iterator[Problem]:
        for target, trouble in troubles.items():
            message = f"{target.bank}: {trouble} Turns wait in the outbox, and none is lost."
            yield Problem("hindsight_unreachable", target.bank, "Turns are not reaching Hindsight", message)
        for group in groups:
            bank = group.target.bank
            if group.state == "parked":
                reason = outbox.first(group).reason.rstrip(".")
                message = f"{bank}: {reason}. Other items go on. Retry, move or drop what is parked."
                yield Problem("hindsight_parked", bank, "A Hindsight retain failed", message, "error")
            elif group.state == "sent" and self._now() - group.oldest_at > STUCK_SECONDS:
                entry = outbox.first(group)
                if self._now() - entry.sent_at > STUCK_SECONDS:
                    message = (
                        f"{bank}: an item that the server accepted over half an hour ago is not stored yet. "
                        f"Check that its worker runs, with an unchanged WORKER_ID. {entry.reason}"
                    )
                    yield Problem("hindsight_stuck", bank, "Hindsight is not storing", message.rstrip())


def _of_size(size: int, limit: int) -> Iterator[Problem]:
    advice = "Bring the server back, drop items, or raise hindsight_outbox_max_mb."
    if size >= limit:
        message = f"New turns are not retained. What it holds is kept. {advice}"
        yield Problem("hindsight_outbox_full", "", "The Hindsight outbox is full", message, "error")
    elif size >= limit * WARNING_SHARE:
        message = f"It has passed {WARNING_SHARE:.0%} of its {limit // 2**20} MB. {advice}"
        yield Problem("hindsight_outbox_filling", "", "The Hindsight outbox is filling up", message)
