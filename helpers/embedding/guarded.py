"""The host's embedding model behind the breakers, the bulkhead and a deadline."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.embeddings import Embeddings

from ..core.origin import origin
from ..core.outcomes import Unavailable
from ..core.settings import Settings
from ..guards.bulkhead import Bulkhead
from ..guards.chain import GuardChain
from ..guards.faults import Faulted, classify
from ..guards.thread_loop import thread_loop
from ..guards.work import current_work
from .limits import EmbedderLimits

BATCH = 32
"""Texts in one request, so that one deadline suits a single memory and a whole store."""

Vectors = list[list[float]]


@dataclass(frozen=True)
class EmbedderGuards:
    chain: GuardChain
    bulkhead: Bulkhead
    caller_settings: Callable[[], Settings | None]
    """None where the plugin is off for the calling chat."""


class GuardedEmbedder(Embeddings):
    """One store's view of a model. Where the model would fail or hang, this raises `Unavailable`."""

    def __init__(self, model: Embeddings, scope: str, guards: EmbedderGuards, limits: EmbedderLimits) -> None:
        self.model = model
        self.limits = limits
        self._scope = scope
        self._guards = guards

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)

    def embed_query(self, text: str) -> list[float]:
        if settings := self._guards.caller_settings():
            return self._blocking([text], self._one_query, settings)[0]
        return self.model.embed_query(text)

    def embed_documents(self, texts: list[str]) -> Vectors:
        if not (settings := self._guards.caller_settings()):
            return self.model.embed_documents(texts)
        send = self.model.embed_documents
        return [vector for batch in _batches(texts) for vector in self._blocking(batch, send, settings)]

    async def aembed_query(self, text: str) -> list[float]:
        if not (settings := self._guards.caller_settings()):
            return await self.model.aembed_query(text)
        return (await self._awaited([text], self._one_query, settings))[0]

    async def aembed_documents(self, texts: list[str]) -> Vectors:
        if not (settings := self._guards.caller_settings()):
            return await self.model.aembed_documents(texts)
        send = self.model.embed_documents
        return [vector for batch in _batches(texts) for vector in await self._awaited(batch, send, settings)]

    def _one_query(self, texts: list[str]) -> Vectors:
        return [self.model.embed_query(texts[0])]

    def _embed(self, texts: list[str], send: Callable[[list[str]], Vectors], settings: Settings) -> Vectors:
        self._require_no_pause(settings)
        try:
            # A client that asks for this thread's loop would be given a new one, which nobody closes.
            with thread_loop():
                return self.limits.embed(texts, send, settings, is_query=send == self._one_query)
        except Faulted as failure:
            if failure.fault.retry_after:
                self.limits.paused_scope = self._scope
            raise

    def _require_no_pause(self, settings: Settings) -> None:
        """A `Retry-After` is meant for every store of this model. One's breaker holds it, or was reset."""
        other = self.limits.paused_scope
        refusal = self._guards.chain.refusal(other, settings) if other and other != self._scope else None
        if refusal and refusal.fault and refusal.fault.retry_after:
            raise Unavailable(refusal.outcome, f"{other} has the same model, and {refusal}", refusal.fault)

    async def _awaited(
        self, texts: list[str], send: Callable[[list[str]], Vectors], settings: Settings
    ) -> Vectors:
        embed = partial(self._embed, texts, send, settings)
        call = partial(self._guards.bulkhead.run, self.limits.name, self._scope, embed)
        if not _has_permit():
            return await self._guards.chain.run(self._scope, settings, call, deadline=_deadline(settings))
        with _as_fault():
            return await call()

    def _blocking(
        self, texts: list[str], send: Callable[[list[str]], Vectors], settings: Settings
    ) -> Vectors:
        embed = partial(self._embed, texts, send, settings)
        call = partial(self._guards.bulkhead.call, self.limits.name, self._scope, embed)
        if _has_permit():
            with _as_fault():
                return call(settings.watchdog_hard_cap_sec)
        permit = self._guards.chain.admit(self._scope, settings)
        try:
            vectors = call(_deadline(settings))
            permit.succeed()
            return vectors
        except Exception as error:
            raise self._guards.chain.judge(permit, error) from error


def _has_permit() -> bool:
    work = current_work.get()
    return bool(work and work.has_permit)


@contextmanager
def _as_fault() -> Iterator[None]:
    """Whoever holds the permit counts only `Faulted` against the embedder."""
    try:
        yield
    except TimeoutError as error:
        raise Faulted(classify(error, "embedding model")) from error


def _deadline(settings: Settings) -> float:
    """A tool holds the turn, so it gets the turn's deadline. Nobody waits for the rest."""
    caller = origin.get()
    holds_turn = caller and caller.cause == "tool" and settings.recall_wait_guard_enabled
    return float(settings.recall_deadline_sec if holds_turn else settings.watchdog_hard_cap_sec)


def _batches(texts: list[str]) -> list[list[str]]:
    return [texts[start : start + BATCH] for start in range(0, len(texts), BATCH)]
