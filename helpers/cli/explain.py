"""`explain`: what a recall would inject, and why it would leave a memory out."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from ..core.events import EventStream
from ..core.outcomes import Outcome, PlainError, Unavailable
from ..core.settings import Settings
from ..embedding import cross_encoder
from ..host.hot_patches import SWITCHES
from ..host.recall.own import recall_of
from ..host.recall.trial import if_unused, is_recall_on
from ..recall import pins
from ..recall.data import Recall
from ..recall.explain import LONGEST_QUESTION, Trial
from ..steps import Ports, Rerank
from ..store.listing import PROJECT_PREFIX
from ..store.store import Store
from .command import STORE, Result, command, preview
from .installation import Installation, project_of
from .offline_store import LocalEmbedder, offline_store
from .opening import reading

PATIENT = {"recall_deadline_sec": 3600}
"""No turn waits here, so the trial waits for the calibration that a running Agent Zero has at hand."""


@command("explain")
@click.argument("question")
@STORE
@click.option("--memory", "expected", default="", metavar="ID|WORDS", help="The memory that you expected.")
@click.option("--profile", default="agent0", help="The agent profile whose settings to use. [agent0]")
def explain(installation: Installation, question: str, name: str, expected: str, profile: str) -> Result:
    """Show what a recall would inject, and why it would leave the nearest others out."""
    if not 0 < len(question.strip()) <= LONGEST_QUESTION:
        raise click.UsageError(f"A question has 1 to {LONGEST_QUESTION:,} characters.")
    folder = installation.store(name)
    with TemporaryDirectory(prefix="memory-hardening-") as scratch:
        policy = replace(installation.policy, embedding_cache_dir=Path(scratch))
        with reading(installation, folder, policy) as opened:
            trial = _trial(installation, opened.store, project_of(folder), profile)
            answer = asyncio.run(trial.explain(question, expected))
    is_found = bool(answer["memory"]) or not expected.strip()
    return opened.result([*_described(answer)], answer, ok=is_found)


def _trial(installation: Installation, store: Store, project: str, profile: str) -> Trial:
    settings = Settings(**vars(installation.settings(project, profile)) | PATIENT)
    memory_settings = installation.memory_settings(project, profile)
    patches = {patch for patch, switch in SWITCHES.items() if getattr(settings, switch)}
    notes = if_unused(store.name, _store_in_use(memory_settings, project))
    if not settings.hardening_enabled:
        notes += ("Memory Hardening is off here (hardening_enabled). This is what it would recall.",)
    if not installation.settings().ledger_enabled:
        patches.discard("hybrid_recall")
    embedder = failure = None
    try:
        if not (model := store.serving_model()):
            raise Unavailable(Outcome.LOADING, "the store has no vectors until Agent Zero has loaded it")
        embedder = LocalEmbedder(model, installation.policy.embedding_cache_dir, store.dimension)
    except Unavailable as error:
        failure = error
        patches.add("keyword_fallback")

    async def guard(steps: Callable[[], Awaitable[Recall]]) -> Recall:
        if failure:
            raise failure
        return await steps()

    own = pins.applying_to(store.name, pins.among(store.name, store.with_pins or ()))
    pinned = {each.record.text for each in pins.fitting(own, installation.settings().pins_budget_chars)}
    ports = Ports(
        offline_store(store, embedder),
        settings,
        frozenset(patches),
        EventStream(),
        cache(lambda: installation.secrets(project)),
        asyncio.to_thread,
        rerank=_local_reranker(),
        pinned=lambda: pinned,
    )
    return Trial(recall_of(memory_settings), ports, guard, is_recall_on(memory_settings), notes)


def _local_reranker() -> Rerank:
    load = cache(lambda: cross_encoder.load(nullcontext()))

    async def rerank(question: str, texts: Sequence[str], settings: Settings) -> list[float]:
        try:
            model = load()
        except PlainError as error:
            raise Unavailable(Outcome.FAILED, "its model is not installed, or does not load") from error
        return model(question, texts)

    return rerank


def _store_in_use(memory_settings: dict[str, Any], project: str) -> str:
    if project and memory_settings.get("project_memory_isolation", True):
        return PROJECT_PREFIX + project
    return memory_settings.get("agent_memory_subdir") or "default"


def _described(answer: dict[str, Any]) -> Iterator[str]:
    yield from answer["notes"]
    yield f"A recall from '{answer['store']}' would inject{':' if answer['memories'] else ' nothing.'}"
    yield from map(_line, answer["memories"])
    yield from filter(None, [answer["reranking"], answer["misses"] and "The nearest others:"])
    for miss in answer["misses"]:
        yield from (_line(miss), f"          {miss['reason']}")
    if memory := answer["memory"]:
        yield from ("", "Not recalled:" if memory["dropped_by"] else "Recalled:", _line(memory))
        yield from (f"          {text}" for text in (memory["reason"], memory["advice"]) if text)
    if answer["other_matches"]:
        yield "Other memories with those words:"
        yield from (f"    {each['id']}  {preview(each['text'])}" for each in answer["other_matches"])


def _line(memory: dict[str, Any]) -> str:
    score = "   -" if memory["score"] is None else f"{memory['score']:.2f}"
    return f"    {score}  {memory['id']}  {preview(memory['text'])}{'  (keyword hit)' * memory['by_keyword']}"
