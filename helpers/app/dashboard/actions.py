"""What the `dashboard` route can do. docs/dashboard.md lists the requests and answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from ...core.events import Recovered
from ...core.outcomes import PlainError
from ...guards.chain import GuardChain
from ...host import a0
from ...host.answers import Answer
from ...host.config import check_scope
from ...host.recall.reranker import Reranker
from ...host.recall.trial import Trials
from ...host.stores import StoresArea
from ...report.catalog import catalog
from ...report.diagnostics import diagnostics
from ...report.last_hour import LastHour
from ...report.last_recalls import LastRecalls
from ...runtime import Runtime
from ...write.retry_queue import RetryQueue
from ..status import StatusArea
from . import key_sweep, keys, mending, settings_page
from .drills import Drills
from .overview import overview

T = TypeVar("T")
Name = Annotated[str, Field(max_length=1000)]
LONGEST_DRILL = 900
_IN_A_BODY = {
    "missing_argument": "Field required",
    "unexpected_keyword_argument": "Extra inputs are not permitted",
}


@dataclass
class Actions:
    """`do_<action>` serves that action. Its parameters are the request's other fields, and are validated."""

    runtime: Runtime
    stores: StoresArea
    status: StatusArea
    stats: Callable[[], dict[str, Any]]
    last_hour: LastHour
    last_recalls: LastRecalls
    drills: Drills
    imports: dict[str, float]
    reranker: Reranker
    trials: Trials
    model_names: Callable[[], list[str]]
    queue: RetryQueue

    async def answer(self, body: object) -> Answer:
        fields = dict(body) if isinstance(body, dict) else {}
        if not (action := self._actions.get(str(fields.pop("action", None)))):
            raise PlainError(f"action: must be one of {', '.join(self._actions)}")
        try:
            return dict(await action.validate_python(fields))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise PlainError(f"{where}: {_IN_A_BODY.get(first['type'], first['msg'])}") from None

    async def do_overview(
        self, check_stores: bool = False, project: Name | None = None, profile: Name = ""
    ) -> Answer:
        if check_stores:
            await self._off_loop(self.stores.check_health)
        is_on = project is None or await self._off_loop(self.status.is_on_in, project, profile)
        return overview(self.stats(), self.last_hour, self.runtime.chains, self.imports) | {"on_here": is_on}

    async def do_catalog(self, project: Name = "", profile: Name = "") -> Answer:
        check_scope(project, profile)
        await self._off_loop(key_sweep.sweep, self.runtime.events, {})
        form = await self._off_loop(settings_page.form, (project, profile))
        shared = {"global": self.runtime.settings().public(), "secrets": keys.sources(project)}
        return {"groups": catalog(), **shared, **form}

    async def do_validate(self, settings: dict[str, Any]) -> Answer:
        return {"invalid": settings_page.invalid(settings)}

    async def do_store_secret(self, key: Name, value: keys.Value, project: Name = "") -> Answer:
        return {"setting": await self._off_loop(keys.put_away, key, value, project)}

    async def do_recalls(self) -> Answer:
        return {"recalls": self.last_recalls.snapshot()}

    async def do_explain(self, question: str, store: Name = "default", memory: Name = "") -> Answer:
        return await self.trials.explain(store, question, memory)

    async def do_install_reranker(self) -> Answer:
        return {"state": self.reranker.install()}

    async def do_diagnostics(self) -> Answer:
        known = (self.stats(), self.last_hour.snapshot(), a0.secrets(), self.model_names())
        return {"diagnostics": await self._off_loop(diagnostics, *known)}

    async def do_repair(self, store: Name) -> Answer:
        return {"message": await self._off_loop(mending.repair, self.stores, store)}

    async def do_held(
        self, store: Name, ids: Annotated[list[Name], Field(min_length=1, max_length=10_000)]
    ) -> Answer:
        return await self._off_loop(mending.held, self.stores, store, set(ids))

    async def do_drop_queued(self, store: Name) -> Answer:
        return {"message": f"Conversations dropped: {await self._off_loop(self.queue.drop, store):,}."}

    async def do_dismiss(self, kind: Name, scope: Name = "") -> Answer:
        self.runtime.events.emit(Recovered(kind, scope))
        return {"message": "Dismissed. It comes back if it happens again."}

    async def do_hold(self, backend: Name, scope: Name = "") -> Answer:
        self._chain(backend, scope).holds.hold(scope or None)
        return {"message": "The breaker is held open."}

    async def do_reset(self, backend: Name, scope: Name = "") -> Answer:
        chain = self._chain(backend, scope)
        chain.holds.release(scope or None)
        return {"message": await self.status.retries.reset(chain, scope or None)}

    async def do_retry(self, backend: Name, scope: Name = "") -> Answer:
        return {"message": await self.status.retries.retry(self._chain(backend), scope or None)}

    async def do_drill(
        self,
        backend: Literal["memory", "hindsight"],
        fault: Literal["slow", "failing"],
        seconds: Annotated[float, Field(ge=1, le=LONGEST_DRILL)] = 60,
        delay: Annotated[float, Field(gt=0, le=LONGEST_DRILL)] = 10,
    ) -> Answer:
        if self.stats()["status"]["state"] == "off":
            raise PlainError("Memory Hardening is off, so there is nothing to drill.")
        self.drills.start(self._chain(backend), fault, seconds, delay)
        return {}

    async def do_end_drill(self) -> Answer:
        self.drills.end()
        await self.status.retries.catch_up()
        return {"message": "The drill is over."}

    @cached_property
    def _actions(self) -> dict[str, TypeAdapter[Any]]:
        names = [name for name in vars(Actions) if name.startswith("do_")]
        return {name.removeprefix("do_"): TypeAdapter(getattr(self, name)) for name in names}

    def _chain(self, backend: str, scope: str = "") -> GuardChain:
        """`backend`'s, which must have a breaker for `scope` if one is named."""
        chains = {chain.backend.name: chain for chain in self.runtime.chains}
        if backend not in chains:
            raise PlainError(f"backend: must be one of {', '.join(chains)}")
        if scope and scope not in chains[backend].snapshot()["breakers"]:
            raise PlainError(f"No {backend} breaker has the scope {scope!r:.100}.")
        return chains[backend]

    async def _off_loop(self, work: Callable[..., T], *arguments: object) -> T:
        return await self.runtime.bulkhead.run("dashboard", "", partial(work, *arguments))
