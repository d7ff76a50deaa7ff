"""What the `pins` route can do. docs/dashboard.md lists the requests and answers."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from ...core.origin import caused_by
from ...core.outcomes import PlainError
from ...core.text import head_and_tail, well_formed
from ...guards.bulkhead import Bulkhead
from ...recall.pin_suggestions import suggest
from ...recall.pins import size
from ...store import unloaded
from ...store.pins import pin_of
from ...store.records import Record
from .. import a0
from ..answers import Answer, parsed
from ..recall.trial import visitor_of
from ..stores import StoresArea, places
from ..stores.documents import as_record
from .board import PinBoard, stock_db
from .pinning import Pinning

T = TypeVar("T")
LONGEST_SHOWN = 2000


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")
    action: Literal["list", "suggest", "pin", "unpin", "undo", "take_correction", "refuse_correction"]
    store: Annotated[str, Field(max_length=1000)] = "default"
    id: Annotated[str, Field(max_length=1000)] = ""
    text: Annotated[str, Field(max_length=100_000)] = ""
    everywhere: StrictBool = False


class PinsRoute:
    def __init__(
        self, board: PinBoard, stores: StoresArea, bulkhead: Bulkhead, report: Callable[[], None]
    ) -> None:
        self._board, self._stores, self._bulkhead, self._report = board, stores, bulkhead, report

    async def answer(self, body: object) -> Answer:
        request = parsed(_Request, body)
        if not self._stores.handover.plugin_running:
            raise PlainError("Memory Hardening is off, and so are pins.")
        names = list(dict.fromkeys(["default", *await self._off_loop(places.listing)]))
        if request.store not in names:
            raise PlainError(f"There is no memory store named {request.store!r:.100}.")
        if request.action == "suggest":
            return await self._off_loop(partial(self._suggest, request.store))
        done = {} if request.action == "list" else await self._change(request)
        await self._off_loop(self._board.survey)
        self._report()
        places_for_one = await self._off_loop(partial(places.listing, unused=True))
        return done | self._list(request.store, names) | {"destinations": list(places_for_one)}

    async def _change(self, request: _Request) -> Answer:
        await self._off_loop(self._board.survey)
        with caused_by("dashboard"):
            pinning = Pinning(await self.open(request.store), self._board)
            is_new = request.action == "pin" and not request.id
            record = await (pinning.by_text(request.text) if is_new else pinning.by_id(request.id))
            if request.action == "pin":
                # Typing a pinned text again is no request to narrow its pin.
                everywhere = request.everywhere or bool(is_new and (old := pin_of(record)) and old.everywhere)
                record = await pinning.pin(record, "user", everywhere=everywhere)
                where = "all projects" if everywhere else f"the store {request.store}"
                return {"id": record.id, "message": f"Pinned for {where}."}
            if request.action.endswith("_correction"):
                await pinning.answer_correction(
                    record, accept=(accept := request.action == "take_correction")
                )
                return {"message": "The correction is pinned." if accept else "The pin stays as it is."}
            if request.action == "unpin":
                await pinning.unpin(record)
            elif await pinning.undo(record):
                return {
                    "message": "The pin is undone, and the memory that the agent saved for it is deleted."
                }
            return {"message": "Unpinned. The memory is still stored."}

    async def open(self, name: str) -> Any:
        """The host would open a project's store with the global model, so the ledger is asked first."""
        memory = a0.memory_class()
        if handle := await self._off_loop(partial(self._stores.handle_of, name)):
            return memory(handle, name)
        if stock_db(name) is None and not await self._off_loop(partial(_has_global_model, name)):
            raise PlainError(
                f"Nothing was changed. The store {name} is not loaded, and with the ledger off, opening it "
                "here would embed it with another model. Send a message in one of its chats, then try again."
            )
        return await memory.get_by_subdir(name, preload_knowledge=False)

    def _list(self, name: str, names: list[str]) -> Answer:
        pins, shown = self._board.of(name), self._board.shown(name)
        # An agent's pin in any store must be in sight, whichever store the page shows.
        elsewhere = [each for each in self._board.every_pin() if each.store != name and each.pin.by != "user"]
        return {
            "stores": names,
            "budget": self._board.budget,
            "used": size(each.record.text for each in shown),
            "pins": [
                _shown(each.record)
                | {
                    "store": each.store,
                    "by": each.pin.by,
                    "at": each.pin.at,
                    "everywhere": each.pin.everywhere,
                    "correction": each.correction and _shown(each.correction),
                }
                | {"in_prompt": each in (shown if each in pins else self._board.shown(each.store))}
                for each in (*pins, *elsewhere)
            ],
        }

    def _suggest(self, name: str) -> Answer:
        pinned = self._board.shown_texts(name)
        found = suggest(record for record in self._memories(name) if record.text not in pinned)
        return {"memories": [_shown(record) | {"kind": kind} for kind, record in found]}

    def _memories(self, name: str) -> list[Record]:
        if (db := stock_db(name)) is not None:
            return [*map(as_record, list(db.get_all_docs().values()))]
        store = self._board.store(name)
        return unloaded.read(store) if store.path.is_dir() else []

    async def _off_loop(self, work: Callable[[], T]) -> T:
        return await self._bulkhead.run("pins route", "", work)


def _has_global_model(name: str) -> bool:
    """Both by its project's settings and by its files, which a profile's model may have filled. Blocks."""
    config_of = a0.memory_class()._get_embedding_config
    shared, own = (
        (config.provider, config.name, config.build_kwargs())
        for config in (config_of(), config_of(visitor_of(name)))
    )
    with suppress(OSError, ValueError, KeyError, TypeError):
        label = json.loads((places.path_of(name) / "embedding.json").read_bytes())
        if (label["model_provider"], label["model_name"]) != shared[:2]:
            return False
    return own == shared


def _shown(record: Record) -> Answer:
    return {"id": record.id, "text": well_formed(head_and_tail(record.text, LONGEST_SHOWN))}
