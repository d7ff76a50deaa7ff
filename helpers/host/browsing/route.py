"""What the `memories` route can do. docs/browsing.md lists the requests and answers."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from ...core.origin import caused_by
from ...core.outcomes import PlainError
from ...core.text import head_and_tail
from ...guards.bulkhead import Bulkhead
from ...store.browsing import earlier, moving, pages, review
from ...store.browsing.pages import Listed
from ...store.faiss_files.stock_pickle import as_document
from ...store.records import MAX_MEMORIES, MAX_TEXT_CHARS, Record
from ...store.store import Store
from .. import a0
from ..answers import Answer, parsed
from ..stores import StoresArea, places
from .recalled import Recalled
from .reviews import Reviews

T = TypeVar("T")
LONGEST_SHOWN = 2000
SHOWN_OF_A_PROPOSAL = 5
Name = Annotated[str, Field(max_length=1000)]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")
    action: Literal[
        "list",
        "get",
        "edit",
        "delete",
        "move",
        "review",
        "proposals",
        "stop_review",
        "keep_one",
        "keep_all",
        "reconsider",
    ]
    store: Name = "default"
    query: Annotated[str, Field(max_length=pages.LONGEST_QUERY)] = ""
    offset: Annotated[int, Field(ge=0, le=MAX_MEMORIES)] = 0
    limit: Annotated[int, Field(ge=1, le=pages.MOST_ON_A_PAGE)] = 20
    id: Name = ""
    text: Annotated[str, Field(max_length=MAX_TEXT_CHARS)] = ""
    was: str | None = None
    to: Name = ""
    proposal: Name = ""


class MemoriesRoute:
    def __init__(self, stores: StoresArea, bulkhead: Bulkhead, recalled: Recalled, reviews: Reviews) -> None:
        self._stores, self._bulkhead, self._recalled, self._reviews = stores, bulkhead, recalled, reviews

    async def answer(self, body: object) -> Answer:
        request = parsed(_Request, body)
        store = await self._off_loop(partial(self._stores.find, request.store))
        if request.action in ("edit", "delete"):
            return await self._change(store, request)
        act: Callable[[Store, _Request], Answer] = getattr(self, f"_{request.action}")
        return await self._off_loop(partial(act, store, request))

    async def _change(self, store: Store, request: _Request) -> Answer:
        """Through the host's own functions, and so through the write pipeline."""
        old = (await self._off_loop(partial(self._get, store, request)))["memory"]["text"]
        if request.was not in (None, old):
            raise PlainError("This memory has changed since you opened it, so it was left as it is.")
        if request.action == "edit" and not request.text.strip():
            raise PlainError("A memory needs a text. To remove it, delete it.")
        if request.action == "edit" and request.text.strip() == old:
            return {"message": "The text is the same, so nothing was changed.", "undo": []}
        handle = await self._off_loop(partial(self._stores.handle_of, request.store))
        if handle is None:
            raise PlainError("The ledger was switched off, so nothing was changed.")
        memory = a0.memory_class()(handle, request.store)
        with caused_by("dashboard"):
            if request.action == "delete":
                await memory.delete_documents_by_ids([request.id])
            else:
                found = await self._off_loop(partial(self._outdate, store, [request.id]))
                edited = (replace(record, text=request.text.strip()) for record in found)
                await memory.update_documents([*map(as_document, edited)])
        change = await self._off_loop(partial(earlier.change_of, store, request.id))
        return _done("Deleted." if request.action == "delete" else "Saved.", (store, change))

    def _list(self, store: Store, request: _Request) -> Answer:
        self._recalled.save()
        page = pages.page(store, request.query, request.offset, request.limit)
        return {"memories": [*map(_shown, page.memories)], "more": page.more, "total": page.total}

    def _get(self, store: Store, request: _Request) -> Answer:
        if not (found := pages.described(store, [request.id])):
            raise PlainError(f"The store {store.name} has no memory with the id {request.id!r:.100}.")
        return {"memory": asdict(found[0])}

    def _move(self, store: Store, request: _Request) -> Answer:
        target = self._stores.stores.get(request.to, _place_of(request.to))
        self._outdate(store, [request.id])
        return _done(f"Moved to {request.to}.", *moving.move(store, target, request.id))

    def _review(self, store: Store, request: _Request) -> Answer:
        self._reviews.start(store)
        return self._proposals(store, request)

    def _stop_review(self, store: Store, request: _Request) -> Answer:
        self._reviews.stop(store)
        return self._proposals(store, request)

    def _proposals(self, store: Store, request: _Request) -> Answer:
        if not (latest := self._reviews.of(store)):
            return {"state": "none"}
        if not latest.proposals.done():
            return {"state": "running", "share": latest.share}
        self._recalled.save()
        left = review.undecided(store, latest.proposals.result())
        shown = left[request.offset : request.offset + request.limit]
        ids = [key for each in shown for key in each.ids[:SHOWN_OF_A_PROPOSAL]]
        memories = {each.id: _shown(each) for each in pages.described(store, ids)}
        proposals = [
            {
                "key": each.key,
                "kind": "contradiction" if each.likeness.is_conflict else "duplicate",
                "reason": each.likeness.value,
                "count": len(each.ids),
                "memories": [memories[key] for key in each.ids[:SHOWN_OF_A_PROPOSAL] if key in memories],
            }
            for each in shown
        ]
        return {"state": "done", "count": len(left), "waiting": latest.waiting, "proposals": proposals}

    def _keep_one(self, store: Store, request: _Request) -> Answer:
        proposal = self._proposal(store, request.proposal)
        self._outdate(store, [key for key in proposal.ids if key != request.id])
        change, others = review.keep_one(store, proposal, request.id), len(proposal.ids) - 1
        return _done(f"Kept one, and deleted {'the other' if others == 1 else others}.", (store, change))

    def _keep_all(self, store: Store, request: _Request) -> Answer:
        review.keep_all(store, self._proposal(store, request.proposal).key)
        body = {"action": "reconsider", "store": request.store, "proposal": request.proposal}
        return {"message": "Kept. They will not be proposed again.", "undo": [["memories", body]]}

    def _reconsider(self, store: Store, request: _Request) -> Answer:
        review.keep_all(store, request.proposal, is_kept=False)
        return {}

    def _outdate(self, store: Store, ids: list[str]) -> list[Record]:
        """So that the chat which they came from does not memorize them again, as they are now."""
        records = store.get(ids)
        self._stores.site().forgotten.note(store.name, [(one.id, one.text) for one in records])
        return records

    def _proposal(self, store: Store, key: str) -> review.Proposal:
        latest = self._reviews.of(store)
        for each in latest.proposals.result() if latest and latest.proposals.done() else ():
            if each.key == key:
                return each
        raise PlainError("The latest review has no such proposal. Review the store again.")

    async def _off_loop(self, work: Callable[[], T]) -> T:
        return await self._bulkhead.run("memories route", "", work)


def _place_of(name: str) -> Path:
    """A name is looked up, never joined to a path."""
    if (path := places.listing(unused=True).get(name)) is None:
        raise PlainError(f"There is no memory store or project named {name!r:.100}.")
    return path


def _shown(memory: Listed) -> Answer:
    return asdict(replace(memory, text=head_and_tail(memory.text, LONGEST_SHOWN)))


def _done(message: str, *changes: tuple[Store, int | None]) -> Answer:
    """`undo` holds the routes and requests that take it back, in order."""
    undo = [["stores", {"action": "undo", "store": store.name, "change": key}] for store, key in changes]
    return {"message": message, "undo": undo}
