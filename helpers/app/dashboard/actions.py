"""What the `dashboard` route can do. docs/dashboard.md lists the requests and answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...core.events import Recovered
from ...core.outcomes import PlainError
from ...guards.pipeline import Pipeline
from ...host import a0
from ...host.scopes import Scopes
from ...host.stores import StoresArea
from ...report.catalog import catalog
from ...report.diagnostics import diagnostics
from ...report.last_hour import LastHour
from ...report.last_recalls import LastRecalls
from ...runtime import Runtime
from . import keys, mending, settings_page
from .drills import Drills
from .overview import overview

T = TypeVar("T")
Name = Annotated[str, Field(max_length=1000)]
Answer = dict[str, Any]
LONGEST_DRILL = 900


@dataclass(frozen=True)
class Context:
    """What the actions work on."""

    runtime: Runtime
    scopes: Scopes
    stores: StoresArea
    stats: Callable[[], dict[str, Any]]
    last_hour: LastHour
    last_recalls: LastRecalls
    drills: Drills
    imports: dict[str, float]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")
    action: str

    async def run(self, context: Context) -> Answer:
        raise NotImplementedError


class _Overview(_Request):
    check_stores: bool = False

    async def run(self, context: Context) -> Answer:
        if self.check_stores:
            await _off_loop(context, context.stores.check_health)
        return overview(context.stats(), context.last_hour, context.runtime.pipelines, context.imports)


class _Catalog(_Request):
    project: Name = ""

    async def run(self, context: Context) -> Answer:
        sources = keys.sources(self.project)
        return {"groups": catalog(), "global": context.runtime.settings().public(), "secrets": sources}


class _Validate(_Request):
    settings: dict[str, Any]

    async def run(self, context: Context) -> Answer:
        return {
            "invalid": settings_page.misplaced_keys(self.settings) | settings_page.complaints(self.settings)
        }


class _StoreSecret(_Request):
    key: Name
    value: str | dict[str, str]
    project: Name = ""

    async def run(self, context: Context) -> Answer:
        return {
            "setting": await _off_loop(context, partial(keys.put_away, self.key, self.value, self.project))
        }


class _Recalls(_Request):
    async def run(self, context: Context) -> Answer:
        return {"recalls": context.last_recalls.snapshot()}


class _Diagnostics(_Request):
    async def run(self, context: Context) -> Answer:
        make = partial(diagnostics, context.stats(), context.last_hour.snapshot(), a0.secrets())
        return {"diagnostics": await _off_loop(context, make)}


class _Repair(_Request):
    store: Name

    async def run(self, context: Context) -> Answer:
        return {"message": await _off_loop(context, partial(mending.repair, context.stores, self.store))}


class _Held(_Request):
    store: Name
    ids: Annotated[list[Name], Field(min_length=1, max_length=10_000)]

    async def run(self, context: Context) -> Answer:
        return await _off_loop(context, partial(mending.held, context.stores, self.store, set(self.ids)))


class _Dismiss(_Request):
    kind: Name
    scope: Name = ""

    async def run(self, context: Context) -> Answer:
        context.runtime.events.emit(Recovered(self.kind, self.scope))
        return {"message": "Dismissed. It comes back if it happens again."}


class _Breaker(_Request):
    backend: Name
    scope: Name = ""

    async def run(self, context: Context) -> Answer:
        pipeline, scope = _pipeline(context, self.backend), self.scope or None
        if self.action == "retry":
            pipeline.reset(self.scope)
            return {"message": await mending.retry(self.backend, self.scope)}
        if scope and scope not in pipeline.snapshot()["breakers"]:
            raise PlainError(f"No {self.backend} breaker has the scope {scope!r:.100}.")
        if self.action == "hold":
            pipeline.holds.hold(scope)
            return {"message": "The breaker is held open."}
        pipeline.reset(scope)
        return {"message": "The breaker is closed."}


class _Drill(_Request):
    backend: Literal["memory", "hindsight"]
    fault: Literal["slow", "failing"]
    seconds: Annotated[float, Field(ge=1, le=LONGEST_DRILL)] = 60
    delay: Annotated[float, Field(gt=0, le=LONGEST_DRILL)] = 10

    async def run(self, context: Context) -> Answer:
        if not context.scopes.running:
            raise PlainError("Memory Hardening is off, so there is nothing to drill.")
        context.drills.start(_pipeline(context, self.backend), self.fault, self.seconds, self.delay)
        return {}


class _EndDrill(_Request):
    async def run(self, context: Context) -> Answer:
        context.drills.end()
        return {"message": "The drill is over."}


_REQUESTS: dict[str, type[_Request]] = {
    "overview": _Overview,
    "catalog": _Catalog,
    "validate": _Validate,
    "store_secret": _StoreSecret,
    "recalls": _Recalls,
    "diagnostics": _Diagnostics,
    "repair": _Repair,
    "held": _Held,
    "dismiss": _Dismiss,
    **dict.fromkeys(("hold", "reset", "retry"), _Breaker),
    "drill": _Drill,
    "end_drill": _EndDrill,
}


async def answer(context: Context, body: object) -> Answer:
    request = _REQUESTS.get(str(body.get("action"))) if isinstance(body, dict) else None
    if request is None:
        return {"ok": False, "error": f"action: must be one of {', '.join(_REQUESTS)}"}
    try:
        return {"ok": True, **await request.model_validate(body).run(context)}
    except ValidationError as error:
        first = error.errors()[0]
        return {"ok": False, "error": f"{'.'.join(map(str, first['loc']))}: {first['msg']}"}
    except PlainError as error:
        return {"ok": False, "error": str(error)}


def _pipeline(context: Context, backend: str) -> Pipeline:
    pipelines = {pipeline.backend.name: pipeline for pipeline in context.runtime.pipelines}
    if backend not in pipelines:
        raise PlainError(f"backend: must be one of {', '.join(pipelines)}")
    return pipelines[backend]


async def _off_loop(context: Context, work: Callable[[], T]) -> T:
    return await context.runtime.bulkhead.run("dashboard", "", work)
