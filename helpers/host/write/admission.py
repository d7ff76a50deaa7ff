"""Stands between the extractor and the store: reads its reply, and overrules the host's word lists."""

import json
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from time import time
from typing import Any

from ...core.outcomes import Outcome, Unavailable
from ...core.redaction import redact
from ...core.text import well_formed
from ...steps import run
from ...write import wording, worth
from ...write.admission import ADMIT, NAME, Extraction, text_of
from ...write.dropped import DroppedFacts
from ...write.echoes import History, Known, latest_statements
from ...write.jobs import Job, current_job
from ...write.reply import Unreadable
from .. import a0
from ..hot_patches import HotPatches
from ..recall.turn import current_turn
from ..registry import Function, Patch
from ..stores.native_stores import native_store

REPORT = "quality_report"
KNOWN = "_memory_hardening_known"
"""In an agent's data. The host saves no key that begins with an underscore."""
REMINDER = "\n\nAnswer with the JSON array alone, and with [] if there is nothing to memorize."


class Admission:
    def __init__(self, patches: HotPatches) -> None:
        self._patches = patches
        self.dropped = DroppedFacts()

    def patches(self) -> Sequence[Patch]:
        quality = partial(a0.module, "plugins._memory.helpers.memory_quality")
        fault = "The filter drops a fact for lacking an English word from each of two lists, and is silent."
        wrappers = {"is_auto_fragment_worth_saving": self._worth_saving}
        return (Patch("fact_filter", fault, quality, wrappers, optional=True),)

    def note_shown(self, agent: a0.Agent) -> None:
        if turn := current_turn(agent):
            _known(agent).add(
                [each.text for each in turn.shown.kept()] or map(str, turn.shown.blocks.values())
            )

    def extractor(self, agent: a0.Agent, job: Job) -> "Extractor | None":
        return Extractor(agent, job, self._patches) if NAME in self._patches.active(job.settings) else None

    def _worth_saving(self, original: Function) -> Function:
        def is_worth_saving(text: str, *args: Any, **kwargs: Any) -> Any:
            if verdict := original(text, *args, **kwargs):
                return verdict
            reason, active = worth.why_dropped(str(text)), self._patches.active(self._patches.settings())
            if not reason and NAME in active:
                self._patches.count(NAME)
                return True
            if REPORT in active:
                self._report(str(text), reason or worth.MISSES_LISTS)
            return verdict

        return is_worth_saving

    def _report(self, text: str, reason: str) -> None:
        self._patches.count(REPORT)
        if job := current_job():
            masked = well_formed(redact(text, self._patches.secrets.of(job.scope)).text)
            self.dropped.add(job.scope, job.chat, time(), masked, reason)
            if job.log_item:
                job.log_item.stream(dropped_by_quality_filter=f"{masked}\n")


class Extractor:
    """The first model call of one job."""

    def __init__(self, agent: a0.Agent, job: Job, patches: HotPatches) -> None:
        self._agent, self._job, self._patches = agent, job, patches
        self._history = History.of("")
        self._offered: list[str] = []

    def prepare(self, history: str) -> str:
        self._history = History.of(history)
        self._job.tells_of_change = wording.tells_of_change(latest_statements(self._history.messages))
        return self._history.text

    async def extract(self, ask: Callable[[str], Awaitable[str]]) -> str:
        job, lenient = self._job, a0.module("helpers.dirty_json").try_parse
        # A retry memorizes another chat's history.
        known = (*(() if job.is_retry else _known(self._agent).texts), *self._history.results)
        began = getattr(a0.contexts().get(job.chat), "created_at", None)
        for addition in ("", REMINDER):
            given = Extraction(
                await ask(addition),
                lenient,
                known,
                self._history.messages,
                takes_solutions=job.kind == "solutions",
                chat_began=began.timestamp() if began else None,
            )
            ports = self._patches.ports(native_store(await a0.memory_class().get(self._agent)), job.settings)
            try:
                entries = (await run(ADMIT, given, ports)).entries
            except Unreadable:
                ports.count(NAME, counter="unreadable_replies")
                continue
            self._offered = [*map(text_of, entries)]
            return json.dumps(entries, ensure_ascii=False)
        # One that was refused rests in the queue, so that a model which never answers well costs little.
        outcome = Outcome.REJECTED if job.is_retry else Outcome.FAILED
        raise Unavailable(outcome, "the utility model's reply was no list of facts")

    def succeeded(self) -> None:
        """The host hands the extractor the whole chat at each turn, so it finds the same facts again."""
        if not self._job.is_retry:
            _known(self._agent).add(self._offered)


def _known(agent: a0.Agent) -> Known:
    known: Known = agent.data.setdefault(KNOWN, Known())
    return known
