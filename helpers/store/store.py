"""One memory store. Every method is safe from any thread, and may block: keep it off event loops.

The store loads itself when it is first used, and again after an eviction. Properties, `in_use` and the
`note_` methods never load or block.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import Any

from ..core.events import Recovered
from ..core.outcomes import Outcome, Unavailable
from ..core.text import well_formed
from .environment import Environment
from .errors import InvalidMemory, StoreError
from .faiss_files import knowledge, outside
from .folder import Folder
from .index import Areas, Predicate, Snapshot
from .ledger import history, lineage, purge
from .ledger.history import HistoryEntry, Plan
from .ledger.purge import Doomed, Purged
from .ledger.session import Session, View
from .protocol import Ranking, RankRequest
from .records import (
    MAX_MEMORIES,
    Change,
    Embedded,
    Entry,
    Hit,
    Model,
    Record,
    Superseded,
    Vectors,
    checked,
    tagged,
)
from .session_manager import SessionManager
from .status import Status
from .vectors.reindex import Embedders

_PAGE = 500
_NONE: Mapping[str, str] = MappingProxyType({})


@dataclass(frozen=True, slots=True)
class Reverted:
    """What an undo or a restore did, or in a preview would do. `change` is None if nothing was changed."""

    change: int | None
    restored: list[Record]
    removed: list[Record]
    skipped: list[str]


def _unchanged(session: Session, texts: Mapping[str, str]) -> list[str]:
    found = (session.index.find(key) for key in texts)
    return [entry.id for entry in found if entry and entry.text == well_formed(texts[entry.id])]


class Store:
    def __init__(self, name: str, path: Path, env: Environment, *, read_only: bool = False) -> None:
        self.name, self.path, self.env = name, path, env
        # For the modules of this package only.
        self._sessions = SessionManager(Folder(name, path), env, read_only=read_only)

    def open(self, model: Model | None = None, embedders: Embedders | None = None) -> None:
        """Load the store, or take in changes to its files. With a `model`, move the store to that one."""
        reindex = self._sessions.reindex
        self._sessions.wait_for_restore()
        with self.in_use(), self._sessions.locked_as_is():
            if model:
                reindex.wanted, reindex.embedders = model, embedders
            self._sessions.refresh(force=knowledge.read(self._sessions.folder) is None)
            with self._sessions.locked() as session:
                reindex.retarget(session)

    def load(self) -> None:
        """Load the store, unless it is loaded."""
        self._sessions.loaded()

    def in_use(self) -> AbstractContextManager[None]:
        """Keeps the store from being evicted. It takes no lock, so it may span an `await`."""
        return self._sessions

    def exclusive(self) -> AbstractContextManager[object]:
        """Keeps other threads from loading or changing the store. Never hold it across an `await`."""
        return self._sessions.exclusive()

    @property
    def is_loaded(self) -> bool:
        return self._sessions.session is not None

    @property
    def is_retired(self) -> bool:
        """Whether it was handed back to stock. Whatever would load it then raises StoreRetired."""
        return self._sessions.retired

    @property
    def is_left_to_stock(self) -> bool:
        """Whether it is retired on its own, because its disk cannot hold a ledger."""
        return self._sessions.no_ledger is not None

    @property
    def embedding_model(self) -> Model | None:
        """`serving_model()` of a loaded store, and the wanted model of any other."""
        session, reindex = self._sessions.session, self._sessions.reindex
        return (reindex.serving(session) or session.view.space.model) if session else reindex.wanted

    @property
    def dimension(self) -> int:
        """Of the vectors in use. 0 if there are none yet, or the store is not loaded."""
        session = self._sessions.session
        return session.view.space.dimension if session else 0

    def dimension_of(self, model: Model) -> int:
        """`dimension` if the vectors in use come from `model`, or else 0. Never loads or blocks."""
        session = self._sessions.session
        space = session.view.space if session else None
        return space.dimension if space and space.model == model else 0

    def note_query(self, query: str, model: Model, best_id: str) -> None:
        """A guarded swap compares the new model with the old one on real queries."""
        if query and model != self._sessions.reindex.wanted:
            self._sessions.reindex.observe(well_formed(query), best_id)

    def note_embedder_failed(self, model: Model) -> None:
        """A guarded swap stops waiting for queries that the old model cannot answer."""
        self._sessions.reindex.old_model_failed |= model != self._sessions.reindex.wanted

    def note_embedder_answered(self) -> None:
        """Memories that wait for their vectors are tried again at once."""
        if backfill := self._sessions.backfill:
            backfill.hurry()

    @property
    def needs_backfill(self) -> bool:
        backfill = self._sessions.backfill
        return bool(backfill and backfill.due)

    def backfill(self) -> bool:
        """Embed what lacks a vector, on one thread at a time. True if the store moved to other vectors."""
        backfill = self._sessions.backfill
        return bool(backfill and backfill.run())

    @property
    def status(self) -> Status:
        session = self._sessions.session
        return Status.of(session, self._sessions.reindex.progress(session)) if session else Status()

    @property
    def vectors_model(self) -> Model | None:
        """The model that the vectors in use come from, if the store is loaded."""
        session = self._sessions.session
        return session.view.space.model if session else None

    @property
    def finished_swaps(self) -> list[dict[str, Any]]:
        return list(self._sessions.reindex.finished)

    def require_writable(self) -> None:
        """Load the store, and raise what a write would if it is read-only."""
        if refusal := self._sessions.reading().refusal:
            raise refusal

    def checkpoint(self) -> None:
        self._sessions.checkpoint()

    def close(self) -> None:
        """Write a checkpoint and give up the folder."""
        self._sessions.unload(force=True)

    def __len__(self) -> int:
        return len(self._sessions.reading().index)

    @property
    def waiting(self) -> int:
        """How many memories have no vector yet. 0 if the store is not loaded."""
        session = self._sessions.session
        return session.index.waiting if session else 0

    def get(self, ids: Collection[str]) -> list[Record]:
        index = self._sessions.reading().index
        return [index.record(slot) for key in ids if (slot := index.slot(key)) is not None]

    def all(self) -> Mapping[str, Record]:
        return Snapshot(self._sessions.reading().index)

    @property
    def with_pins(self) -> list[Record] | None:
        """The memories that may hold a pin, or None if the store is not loaded."""
        session = self._sessions.session
        return session.index.with_pins() if session else None

    def vector_of(self, key: str) -> bytes | None:
        entry = self._sessions.reading().index.find(key, with_vector=True)
        return entry.vector if entry else None

    def duplicate_of(self, area: str, text: str) -> Record | None:
        index = self._sessions.reading().index
        slot = index.with_text(well_formed(text), well_formed(area))
        return None if slot is None else index.record(slot)

    def serving_model(self) -> Model | None:
        """The model to embed with: the wanted one, or the old one while a guarded swap is under way."""
        session = self._sessions.reading()
        return self._sessions.reindex.serving(session) or session.view.space.model

    def require_vectors(self, model: Model | None) -> None:
        """Raises Unavailable unless the vectors in use come from `model`."""
        view = self._sessions.reading().view
        if view.space.model != model and len(view.index):
            message = f"Memory store '{self.name}' is being re-indexed, so it cannot search by meaning yet."
            raise Unavailable(Outcome.LOADING, message)

    def search(
        self,
        query: Embedded,
        limit: int,
        *,
        areas: Areas = None,
        where: Predicate | None = None,
        floor: float = float("-inf"),
    ) -> list[Hit]:
        """Exactly the best `limit` of the memories that pass the filters. Scores are cosines."""
        view = self._view_for(query)
        return view.index.search(query.vectors[0], limit, areas, where, floor) if view else []

    def rank(
        self, request: RankRequest, *, areas: Areas = None, where: Predicate | None = None
    ) -> Ranking | None:
        """By vectors and words together. None until `prepare` has calibrated the model."""
        view = self._view_for(request.vector)
        return view.hybrid.rank(request, areas, where) if view else None

    @property
    def is_prepared(self) -> bool:
        """False while `prepare` has something to do."""
        view = session.view if (session := self._sessions.session) else None
        return not (
            view and view.index.ready and (not view.hybrid.calibration or view.hybrid.passages.is_behind)
        )

    def prepare(self, embed: Callable[[Model, int, list[str]], Vectors]) -> bool:
        """Embed one batch of what `rank` needs, on one thread at a time. False when nothing was left."""
        if self.is_prepared or not (session := self._sessions.session):
            return False
        view = session.view
        assert view.space.model
        view.hybrid.prepare(partial(embed, view.space.model, view.space.dimension))
        return True

    def _view_for(self, query: Embedded) -> View | None:
        """None if the store has no vectors to compare with it."""
        view = self._sessions.reading().view
        if view.space.model == query.model and view.space.dimension not in (0, query.dimension):
            with self._sessions.locked(to_write=True) as session:
                self._sessions.reindex.place(session, query)
                view = session.view
        if (view.space.model, view.space.dimension) != (query.model, query.dimension):
            self.require_vectors(query.model)
            return None
        return view

    def search_words(
        self,
        query: str,
        limit: int,
        *,
        areas: Areas = None,
        where: Predicate | None = None,
        floor: float = 0.0,
        waiting_only: bool = False,
    ) -> list[Hit]:
        """Scores run from 0 to 1: the share of the query's terms in a memory, weighted by rarity."""
        return self._sessions.reading().view.words.search(query, limit, areas, where, floor, waiting_only)

    def commit(
        self,
        add: Sequence[Record] = (),
        remove: Collection[str] = (),
        embedded: Embedded | None = None,
        *,
        existing: bool | None = None,
        remove_if_unchanged: Mapping[str, str] = _NONE,
    ) -> Change:
        """Add and remove in one durable change. Without `embedded`, new texts wait for their vectors.

        A record replaces the memory with its id. `existing` True or False demands that all or none do.
        `remove_if_unchanged` gives ids with the text that was judged replaceable: one whose text is another
        by now is not removed. `Change.removed` tells what went.
        """
        entries = [*map(checked, add)]
        return self.commit_checked(
            entries, remove, embedded, existing=existing, remove_if_unchanged=remove_if_unchanged
        )

    def commit_checked(
        self,
        entries: list[Entry],
        remove: Collection[str] = (),
        embedded: Embedded | None = None,
        *,
        existing: bool | None = None,
        remove_if_unchanged: Mapping[str, str] = _NONE,
        check: Callable[[], None] | None = None,
    ) -> Change:
        """`commit` for a caller that has made its entries with `checked`. `check` runs under the lock."""
        if len({entry.id for entry in entries}) < len(entries):
            raise InvalidMemory("Two of these memories have the same id.")
        if embedded and len(embedded.vectors) != len(entries):
            raise InvalidMemory("Each memory needs exactly one vector.")
        self._sessions.last_used = self.env.clock()
        with self._sessions.locked(to_write=True) as session:
            if check:
                check()
            if remove_if_unchanged:
                remove = [*remove, *_unchanged(session, remove_if_unchanged)]
            self._admit(session, entries, remove, existing)
            if embedded and self._sessions.reindex.place(session, embedded) == "index":
                entries = embedded.attach_to(entries)
            return session.commit(session.why(), entries, remove)

    def _admit(
        self, session: Session, add: list[Entry], remove: Collection[str], existing: bool | None
    ) -> None:
        index, growth = session.index, 0
        for entry in add:
            found = index.slot(entry.id) is not None
            growth += not found
            if existing is not None and found != existing:
                problem = "already exists" if found else "does not exist, or no longer does,"
                raise InvalidMemory(f"Memory {entry.id} {problem} in store '{self.name}'.")
        growth -= sum(index.slot(key) is not None for key in set(remove))
        if growth > 0 and len(index) + growth > MAX_MEMORIES:
            raise InvalidMemory(
                f"Memory store '{self.name}' is full: the limit is {MAX_MEMORIES:,} memories. "
                "Delete some, or use another memory subdirectory."
            )

    def unknown(self, records: Sequence[Record]) -> list[Record]:
        """Those of `records` whose id is neither in the store nor in its history."""
        with self._sessions.locked() as session:
            return [entry.record() for entry in outside.never_seen(session, [*map(Entry.of, records)])]

    def history(
        self, limit: int = 50, *, before: int | None = None, chat: str | None = None
    ) -> list[HistoryEntry]:
        """Changes, newest first."""
        with self._sessions.locked() as session:
            return history.changes(session, limit, before, chat)

    def superseded(self, ids: Collection[str]) -> dict[str, list[Superseded]]:
        with self._sessions.locked() as session:
            return lineage.superseded(session, ids)

    def replaced_since(self, moment: float) -> list[str]:
        with self._sessions.locked() as session:
            return lineage.replaced_since(session, moment)

    def tag(self, tags: Sequence[Record]) -> None:
        """Add metadata to the memories that still have these ids and texts."""
        with self._sessions.locked(to_write=True):
            self.commit(tagged(self.get([record.id for record in tags]), tags))

    def everything_held(self) -> Iterator[tuple[Record, bool]]:
        """Every version that the ledger holds, history included, with whether it is live."""
        number = 0
        while True:
            with self._sessions.locked() as session:
                page = history.held_after(session, number, _PAGE)
            if not page:
                return
            number = page[-1][0]
            yield from ((record, live) for _, record, live in page)

    def undo(self, change: int, *, preview: bool = False) -> Reverted:
        return self._revert("undo", lambda session: history.plan_undo(session, change), preview, [change])

    def undo_chat(self, chat: str, *, preview: bool = False) -> Reverted:
        return self._revert("undo", lambda session: history.plan_undo_chat(session, chat), preview)

    def restore(self, moment: float, *, preview: bool = False) -> Reverted:
        """Back to the state at `moment`, in epoch seconds."""
        return self._revert("restore", lambda session: history.plan_restore(session, moment), preview)

    def answer_mass_loss(self, *, restore: bool) -> Reverted:
        """Bring back what vanished, keeping whatever was added with or since the loss; or let it go."""

        def plan(session: Session) -> Plan:
            if not changes:
                raise StoreError(f"Store '{self.name}' has no mass loss that waits for an answer.")
            lost = {e.id: e for change in changes if restore for e in history.plan_undo(session, change).add}
            return Plan("restore of a mass loss", list(lost.values()))

        changes = self._sessions.reading().ledger.state.mass_losses
        return self._revert("restore", plan, False, changes)

    def _revert(
        self, cause: str, make: Callable[[Session], Plan], preview: bool, answers: Collection[int] = ()
    ) -> Reverted:
        with self.in_use(), self._sessions.locked(to_write=not preview) as session:
            plan, change = make(session), None
            removed = self.get(plan.remove)
            unanswered = session.ledger.state.mass_losses
            left = tuple(loss for loss in unanswered if preview or loss not in answers)
            if not preview:
                state = {"mass_losses": left} if left != unanswered else {}
                change = session.commit(session.why(cause, plan.note), plan.add, plan.remove, **state).id
        if unanswered and not left:
            self.env.events.emit(Recovered("store_mass_loss", self.name))
        return Reverted(change, [entry.record() for entry in plan.add], removed, plan.skipped)

    def to_purge(self, ids: Collection[str], containing: str = "") -> list[Doomed]:
        """The versions that `purge` would erase."""
        with self._sessions.locked() as session:
            return purge.select(session, set(ids), containing)

    def purge(self, ids: Collection[str], *, containing: str = "") -> Purged:
        """Erase memories and every version with their text. `purge/run.py` does the rest of a purge."""
        with self._erasing() as session:
            doomed = purge.select(session, set(ids), containing)
            texts = purge.erase(session, doomed)
        return Purged(list(dict.fromkeys(one.id for one in doomed)), frozenset(texts))

    def mask(self, masked: Callable[[Record], Record]) -> set[str]:
        """Put `masked` of each version in its place for good. Returns the texts that are gone."""
        with self._erasing() as session:
            return purge.mask(session, masked)

    @contextmanager
    def _erasing(self) -> Iterator[Session]:
        with self.in_use():
            self._sessions.refresh()  # Or an outside change could bring the text back.
            with self._sessions.locked(to_write=True) as session:
                yield session
            self.checkpoint()
            self._sessions.wait_for_readers()
            with self._sessions.locked(to_write=True) as session:
                purge.scrub(session)

    def answer_swap(self, *, accept: bool) -> None:
        with self._sessions.locked(to_write=True) as session:
            self._sessions.reindex.answer(session, accept=accept)
