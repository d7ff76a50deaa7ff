"""Runs our recall pipeline for one agent, with the `_memory` plugin's settings, prompts and log line."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...core.settings import Settings
from ...core.text import well_formed
from ...recall import pipeline, render
from ...recall.data import Message, Recall, Section
from ...recall.query import asks_briefly, spoken_text
from ...recall.retrieve import BUILT_IN_AREAS
from ...steps import run
from .. import a0
from ..hot_patches import HotPatches
from ..stores.native_stores import native_store

FILTERS = {"memories": BUILT_IN_AREAS, "solutions": "area == 'solutions'"}
"""By the key of its block in the prompt."""
KEYWORD_SECONDS = 0.5
"""What a turn that has already waited its deadline may spend on top."""


def message_of(agent: a0.Agent) -> Message:
    if not (message := agent.loop_data.user_message):
        return Message("None", "")
    # The user may have written again in mid-turn. The host's query still opens with the first message.
    latest = (agent.last_user_message or message).content
    # This step's own copy. Asking the history again would have the host parse its model settings.
    history = getattr(agent.loop_data, "history_output", [])
    others = [each["content"] for each in history if each["content"] != latest]
    # A new chat has only the host's greeting, which is noise.
    previous = spoken_text(others[-1]) if len(others) > 1 else ""
    return Message(well_formed(message.output_text()), spoken_text(latest), previous)


def recall_of(memory_settings: Mapping[str, Any]) -> Recall:
    """A recall as the `_memory` plugin's settings ask for it, with no message yet."""

    def setting(name: str) -> Any:
        return memory_settings[f"memory_recall_{name}"]

    sections = tuple(
        Section(name, areas, int(setting(f"{name}_max_search")), int(setting(f"{name}_max_result")))
        for name, areas in FILTERS.items()
    )
    return Recall(
        sections,
        float(setting("similarity_threshold")),
        prepares_query=setting("query_prep"),
        post_filters=setting("post_filter"),
    )


class OwnRecall:
    """It is also the pipeline's `Chat`."""

    def __init__(
        self,
        agent: a0.Agent,
        patches: HotPatches,
        settings: Settings,
        memory_settings: dict[str, Any],
        log_item: Any,
    ) -> None:
        self._agent, self._patches, self._settings = agent, patches, settings
        self._memory_settings, self._log_item = memory_settings, log_item

    async def run(self, message: Message) -> Recall:
        ports = self._patches.ports(native_store(await a0.memory_class().get(self._agent)), self._settings)
        # The host takes longer to render its history than all the steps do.
        if self._setting("query_prep") or self._setting("post_filter") or not asks_briefly(message, ports):
            history = self._agent.history.output_text()[-int(self._setting("history_len")) :]
            message = replace(message, history=well_formed(history))
        recall = await run(pipeline.RECALL, self._begin(message), ports)
        if any(each.dropped_by in (None, "post_filter", "max_result") for each in recall.candidates):
            self._log_item.update(
                heading="{} memories and {} relevant solutions found".format(*self._show(recall))
            )
        elif recall.queries:
            self._log_item.update(heading="No memories or solutions found")
        return recall

    async def by_keywords(self, scope: str) -> tuple[Recall, str] | None:
        """What it found, and that in words. None where there is no keyword search, or none in time."""
        if (db := a0.memory_class().index.get(scope)) is None:
            return None
        ports = self._patches.ports(native_store(a0.memory_class()(db, scope)), self._settings)
        if not pipeline.can_fall_back(ports):
            return None
        try:
            async with asyncio.timeout(KEYWORD_SECONDS):
                recall = await run(pipeline.KEYWORD_RECALL, self._begin(message_of(self._agent)), ports)
        except TimeoutError:
            ports.count("keyword_fallback", counter="timeouts")
            return None
        return recall, "{} memories and {} solutions found by keyword".format(*self._show(recall))

    async def prepare_query(self, message: str, history: str) -> str:
        reply = await self._ask("query", "Recall memories extension error:", message=message, history=history)
        if query := well_formed(reply or "").strip():
            self._log_item.update(query=query)
        else:
            self._log_item.update(heading="Failed to generate memory query")
        return query

    async def pick_relevant(self, texts: list[str], message: str, history: str) -> list[Any] | None:
        asked = {"memories": dict(enumerate(texts)), "message": message, "history": history}
        if (reply := await self._ask("filter", "Failed to filter relevant memories", **asked)) is None:
            return None
        picked = a0.module("helpers.dirty_json").try_parse(reply)
        return picked if isinstance(picked, list) else []

    def block(self, section: str, text: str) -> str:
        block: str = self._agent.parse_prompt(f"agent.system.{section}.md", **{section: text})
        return block

    def _setting(self, name: str) -> Any:
        return self._memory_settings[f"memory_recall_{name}"]

    def _begin(self, message: Message) -> Recall:
        return replace(recall_of(self._memory_settings), message=message, chat=self)

    def _show(self, recall: Recall) -> list[int]:
        """Put the memories in the chat log's line. Returns how many each section has."""
        for section in recall.sections:
            if text := render.joined(recall, section):
                self._log_item.update(**{section.name: text})
        return [len(recall.kept(section)) for section in recall.sections]

    async def _ask(self, prompt: str, failure: str, **variables: Any) -> str | None:
        try:
            system = self._agent.read_prompt(f"memory.memories_{prompt}.sys.md")
            message = self._agent.read_prompt(f"memory.memories_{prompt}.msg.md", **variables)
            return str(await self._agent.call_utility_model(system=system, message=message) or "")
        except Exception as error:
            content = a0.module("helpers.errors").format_error(error)
            self._agent.context.log.log(type="warning", heading=failure, content=content)
            return None
