"""What the `stores` route can do. docs/store.md lists the requests and answers."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StrictBool, TypeAdapter, ValidationError

from ...core.events import Recovered
from ...core.outcomes import PlainError
from ...guards.bulkhead import Bulkhead
from ...purge import places
from ...purge.data import Site
from ...purge.run import purge
from ...store.store import Reverted, Store

# Memories shown in an answer. The counts are always complete.
SHOWN = 200
Number = Annotated[int, Field(ge=1, lt=2**63)]
Name = Annotated[str, Field(min_length=1, max_length=1000)]


class _Request(BaseModel):
    # A misspelt `preview` must not turn a look into a change.
    model_config = ConfigDict(extra="forbid")
    store: Name = "default"


class _History(_Request):
    action: Literal["history"]
    limit: Annotated[int, Field(ge=1, le=500)] = 50
    before: Number | None = None
    chat: Name | None = None

    def run(self, store: Store) -> dict[str, Any]:
        return {"changes": [*map(asdict, store.history(self.limit, before=self.before, chat=self.chat))]}


class _Undo(_Request):
    action: Literal["undo"]
    change: Number
    preview: bool = False

    def run(self, store: Store) -> dict[str, Any]:
        return _shown(store.undo(self.change, preview=self.preview))


class _UndoChat(_Request):
    action: Literal["undo_chat"]
    chat: Name
    preview: bool = False

    def run(self, store: Store) -> dict[str, Any]:
        return _shown(store.undo_chat(self.chat, preview=self.preview))


class _Restore(_Request):
    action: Literal["restore"]
    time: AwareDatetime
    preview: bool = False

    def run(self, store: Store) -> dict[str, Any]:
        # A time from the history comes back rounded to microseconds, and must still include its change.
        return _shown(store.restore(self.time.timestamp() + 1e-6, preview=self.preview))


class _Purge(_Request):
    action: Literal["purge"]
    ids: Annotated[list[Name], Field(min_length=1, max_length=10_000)]

    def run(self, store: Store, site: Site) -> dict[str, Any]:
        purged, holders = purge(store, site, self.ids)
        return {"purged": purged, "unknown": sorted(set(self.ids) - set(purged)), **places.described(holders)}


class _MassLoss(_Request):
    action: Literal["mass_loss"]
    restore: StrictBool

    def run(self, store: Store) -> dict[str, Any]:
        return _shown(store.answer_mass_loss(restore=self.restore))


class _Swap(_Request):
    action: Literal["swap"]
    accept: StrictBool

    def run(self, store: Store) -> dict[str, Any]:
        store.answer_swap(accept=self.accept)
        return {}


class _DismissLoss(_Request):
    action: Literal["dismiss_loss"]

    def run(self, store: Store) -> dict[str, Any]:
        store.env.events.emit(Recovered("store_lost", store.name))
        return {}


_Any = _DismissLoss | _History | _Undo | _UndoChat | _Restore | _Purge | _MassLoss | _Swap
_REQUEST: TypeAdapter[_Any] = TypeAdapter(Annotated[_Any, Field(discriminator="action")])


def _shown(reverted: Reverted) -> dict[str, Any]:
    return {
        "change": reverted.change,
        "restored_count": len(reverted.restored),
        "removed_count": len(reverted.removed),
        "restored": [*map(asdict, reverted.restored[:SHOWN])],
        "removed": [*map(asdict, reverted.removed[:SHOWN])],
        "skipped": reverted.skipped,
    }


async def answer(
    body: object, find: Callable[[str], Store], bulkhead: Bulkhead, site: Site
) -> dict[str, Any]:
    try:
        request = _REQUEST.validate_python(body)
    except ValidationError as error:
        first = error.errors()[0]
        return {"ok": False, "error": f"{'.'.join(map(str, first['loc'][1:])) or 'request'}: {first['msg']}"}

    def run() -> dict[str, Any]:
        store = find(request.store)
        return request.run(store, site) if isinstance(request, _Purge) else request.run(store)

    try:
        done = await bulkhead.run("store route", request.store, run)
    except PlainError as error:
        return {"ok": False, "error": str(error)}
    return {"ok": True, **done}
