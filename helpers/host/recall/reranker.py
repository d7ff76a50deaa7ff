"""Installs, loads and guards the reranker. A recall only ever uses a model that is loaded already."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock
from typing import Any

from ...core.events import Problem, Recovered, log
from ...core.outcomes import Fault, FaultKind, Outcome, PlainError, Unavailable
from ...core.settings import Settings
from ...embedding import cross_encoder
from ...embedding.cross_encoder import NotInstalled, Score
from ...guards.chain import Backend
from ...guards.work import current_work
from ...runtime import Runtime
from ..area import Area

NAME = "reranker"
SCOPE = cross_encoder.MODEL.rpartition("/")[2]
SPARED_SECONDS = 0.25
"""Of the recall's deadline, for the steps that follow."""
_MEANWHILE = "Recall goes on in its usual order."
_MESSAGES = {
    "off": "",
    "installing": f"Downloading the model, {cross_encoder.MEGABYTES} MB.",
    "installed": "Installed. Switch it on and save to use it.",
    "loading": "Loading the model.",
    "ready": "The model is loaded.",
}
_WHY_NOT = {"installing": "is still being installed", "not_installed": "is not installed"}


def _fault(error: Exception) -> Fault:
    """Without the error's message, which could quote a memory."""
    log.warning("The reranker failed", exc_info=error)
    return Fault(FaultKind.OTHER, type(error).__name__, f"{_MEANWHILE} Agent Zero's console has the details.")


BACKEND = Backend(
    name=NAME,
    title="The reranker is not working",
    classify=_fault,
    timeout_hint=f"{_MEANWHILE} Raise reranker_deadline_sec, or switch the reranker off.",
    section=NAME,
    global_breaker=False,
)


class Reranker(Area):
    def __init__(
        self,
        runtime: Runtime,
        is_wanted: Callable[[], bool],
        load: Callable[[], Score],
        download: Callable[[], None] = cross_encoder.download,
    ) -> None:
        self._runtime, self._is_wanted, self._load, self._download = runtime, is_wanted, load, download
        self._chain = runtime.chain(BACKEND)
        self._lock = Lock()
        self._model: Score | None = None
        self._state, self._error = "off", ""
        self._was_wanted = False

    def tick(self) -> None:
        """One try for each time that it is switched on. After a failure, Install tries again."""
        wanted = self._is_wanted()
        if wanted and not self._was_wanted:
            self._was_wanted = self._begin("loading")
        elif self._was_wanted and not wanted:
            self.stop()

    def stop(self) -> None:
        with self._lock:
            self._model, self._was_wanted = None, False
            self._state, self._error = self._state if self._is_busy else "off", ""
        self._chain.forget()
        self._runtime.events.emit(Recovered(NAME, ""))

    def stats(self) -> dict[str, Any]:
        return {
            NAME: {
                "state": self._state,
                "message": self._error or _MESSAGES.get(self._state, ""),
                "reranked": 0,
                "fell_back": 0,
                "last_fallback": None,
                "breakers": self._chain.snapshot()["breakers"],
            }
        }

    def install(self) -> str:
        """Returns the state. The work goes on in the background, and `stats` follows it."""
        if not self._model:
            self._begin("installing")
        return self._state

    async def score(self, question: str, texts: Sequence[str], settings: Settings) -> list[float]:
        """Raises Unavailable, and nothing else."""
        if not (model := self._model):
            raise Unavailable(Outcome.LOADING, f"its model {_WHY_NOT.get(self._state, 'is not loaded')}")
        work = current_work.get()
        left = work.due_at - self._runtime.clock() - SPARED_SECONDS if work and work.due_at else None
        call = partial(self._in_batches, model, question, texts)
        try:
            # A recall that was slow before it came here is not the reranker's failure: no breaker counts it.
            async with asyncio.timeout(left):
                return await self._chain.run(SCOPE, settings, call, deadline=settings.reranker_deadline_sec)
        except TimeoutError:
            raise Unavailable(Outcome.TIMEOUT, "the recall's own deadline left it too little time") from None

    async def _in_batches(self, model: Score, question: str, texts: Sequence[str]) -> list[float]:
        """A thread cannot be cancelled, so a call that is given up costs one more batch at most."""
        scores: dict[int, float] = {}
        for batch in cross_encoder.batches(texts):
            work = partial(model, question, [texts[position] for position in batch])
            scores.update(zip(batch, await self._runtime.bulkhead.run(NAME, "", work), strict=True))
        return [scores[position] for position in range(len(texts))]

    @property
    def _is_busy(self) -> bool:
        return self._state in ("installing", "loading")

    def _begin(self, state: str) -> bool:
        with self._lock:
            if self._is_busy:
                return False
            self._state, self._error = state, ""
        self._runtime.bulkhead.submit(f"{NAME} model", "", partial(self._prepare, state == "installing"))
        return True

    def _prepare(self, download: bool) -> None:
        model, state, error = None, "ready", ""
        try:
            if download:
                self._download()
            model = self._model or self._load()
        except Exception as failure:
            if failure.__cause__ or not isinstance(failure, PlainError):
                log.warning("The reranker could not be set up", exc_info=failure)
            state = "not_installed" if isinstance(failure, NotInstalled) else "failed"
            error = str(failure) if isinstance(failure, PlainError) else f"{type(failure).__name__}."
        wanted = self._is_wanted()
        if error and wanted:
            title = "The reranker is on, but cannot be used"
            self._runtime.events.emit(Problem(NAME, "", title, f"{error} {_MEANWHILE}"))
        else:
            self._runtime.events.emit(Recovered(NAME, ""))
        with self._lock:
            self._model, self._was_wanted = model if wanted else None, wanted
            self._state, self._error = state if wanted or error else "installed", error
