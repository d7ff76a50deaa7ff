"""A memory search that honours the `_memory` settings, for hosts whose recall extension lacks its own."""

from collections.abc import Awaitable, Callable
from typing import Any

from ...core.outcomes import Unavailable
from .. import a0

AREAS = {"memories": "area == 'main' or area == 'fragments'", "solutions": "area == 'solutions'"}
SHORTEST_QUERY = 4

Found = dict[str, list[str]]
"""Texts by prompt key, best first."""


async def search_memories(extension: Any, log_item: Any, loop_data: Any, **kwargs: Any) -> None:
    agent = extension.agent
    settings = a0.plugins().get_plugin_config("_memory", agent)
    asked = {
        "message": loop_data.user_message.output_text() if loop_data.user_message else "",
        "history": agent.history.output_text()[-int(settings["memory_recall_history_len"]) :],
    }
    query = "{message}\n\n{history}".format(**asked)
    if settings["memory_recall_query_prep"]:
        query = await _ask(agent, "query", **asked)
    if len(query.strip()) < SHORTEST_QUERY:
        return
    store = await a0.memory().Memory.get(agent)
    threshold = float(settings["memory_recall_similarity_threshold"])

    async def search(limit: int, area_filter: str) -> list[Any]:
        return list(await store.search_similarity_threshold(query.strip(), limit, threshold, area_filter))

    found = await gather(settings, search)
    if settings["memory_recall_post_filter"] and any(found.values()):
        found = await _relevant(agent, found, asked)
    counts = render(agent, settings, found, loop_data.extras_persistent, log_item)
    log_item.update(heading=f"{counts} found")


async def gather(settings: dict[str, Any], search: Callable[[int, str], Awaitable[list[Any]]]) -> Found:
    return {
        key: [
            hit.page_content for hit in await search(int(settings[f"memory_recall_{key}_max_search"]), areas)
        ]
        for key, areas in AREAS.items()
    }


def render(
    agent: a0.Agent, settings: dict[str, Any], found: Found, extras: dict[str, Any], log_item: Any
) -> str:
    """Write the best of `found` into `extras` with the host's prompts. Returns their numbers, in words."""
    counts = []
    for key, texts in found.items():
        best = texts[: int(settings[f"memory_recall_{key}_max_result"])]
        counts.append(f"{len(best)} {key}")
        if best:
            joined = {key: "\n\n".join(best)}
            extras[key] = agent.parse_prompt(f"agent.system.{key}.md", **joined)
            log_item.update(**joined)
    return " and ".join(counts)


async def _relevant(agent: a0.Agent, found: Found, asked: dict[str, str]) -> Found:
    """Those that the utility model picks; all of them if it gives no usable answer."""
    numbered = [(key, text) for key, texts in found.items() for text in texts]
    try:
        reply = await _ask(agent, "filter", memories=dict(enumerate(text for _, text in numbered)), **asked)
    except Unavailable:
        return found
    picked = a0.module("helpers.dirty_json").try_parse(reply)
    if not isinstance(picked, list):
        return found
    chosen = [entry for number, entry in enumerate(numbered) if number in picked]
    return {key: [text for kind, text in chosen if kind == key] for key in found}


async def _ask(agent: a0.Agent, prompt: str, **variables: Any) -> str:
    system = agent.read_prompt(f"memory.memories_{prompt}.sys.md")
    message = agent.read_prompt(f"memory.memories_{prompt}.msg.md", **variables)
    return str(await agent.call_utility_model(system=system, message=message))
