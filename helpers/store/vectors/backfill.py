"""Embedding in the background, a batch at a time: memories that wait, re-indexes, and spot checks."""

import numpy as np

from ...core.events import Problem, Recovered
from ...core.outcomes import Unavailable
from ..errors import Overtaken, StoreError, plain_errors
from ..index import READY, WAITING
from ..ledger.session import Session
from ..ledger.state import Target
from ..records import HARMLESS_TEXT, Embedded, Entry, Model, to_text
from ..unit_length import normalised
from .reindex import Reindex

BATCH = 32
BATCH_CHARS = 60_000
SHADOW_TOP = 5
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0
# Two embeddings of one text differ by less than this share of their length: a cosine above 0.95.
_SAME_VECTOR = 0.3
ASK_AGAIN_SECONDS = 600
_MOST_NAMED = 20


class _Failed(Exception):
    """The embedder did not answer. That is never the store's fault."""


class Backfill:
    """One for each session, used by one thread. It never holds the write lock while it embeds."""

    def __init__(self, session: Session, reindex: Reindex) -> None:
        self.session, self._reindex = session, reindex
        self._retry_at, self._pause = 0.0, _FIRST_PAUSE
        # By model and id: the text, and when it was refused.
        self._refused: dict[tuple[Model, str], tuple[str, float]] = {}
        self._cursor: tuple[object, int] = (None, 0)
        self._told = False
        self._last_refusal = ""
        # A re-index that is whole, or declined, and waits for queries or for the user.
        self._parked: Target | None = None

    @property
    def due(self) -> bool:
        session = self.session
        unsettled = self._told or self.has_work or session.ledger.state.target is not None
        return unsettled and session.env.clock() >= self._retry_at

    @property
    def has_work(self) -> bool:
        state = self.session.ledger.state
        building = state.target is not None and state.target != self._parked
        unchecked = not state.space.checked and state.space.model in (None, self._reindex.wanted)
        pending = building or unchecked or self.session.index.waiting > len(self.session.refused_slots())
        return pending and self._reindex.embedders is not None and not self.session.refusal

    def hurry(self) -> None:
        """The embedder has just answered someone else."""
        self._retry_at = 0.0

    def _back_off(self) -> None:
        self._retry_at = self.session.env.clock() + self._pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def run(self) -> bool:
        """Work until nothing is due. Returns whether the store has moved to other vectors."""
        events, name, before = self.session.env.events, self.session.folder.name, self.session.view.space
        try:
            with plain_errors(name):
                while self.step():
                    events.emit(Recovered("store_backfill", name))
        except StoreError as error:
            self._back_off()
            events.emit(Problem("store_backfill", name, "Vectors cannot be saved", str(error)))
        return self.session.view.space.generation != before.generation

    def step(self) -> bool:
        """Returns whether it did anything."""
        session, env, name = self.session, self.session.env, self.session.folder.name
        if self._told and not session.index.waiting and not session.ledger.state.target:
            self._told = False
            env.events.emit(Recovered("store_waiting", name))
        if not self.due or session.refusal or not self._reindex.embedders:
            return False
        try:
            worked = self._spot_check() or self._build_target() or self._fill_waiting()
        except Overtaken:
            return False
        except _Failed as failure:
            self._back_off()
            env.count("backfill_failures")
            if session.index.waiting or session.ledger.state.target:
                self._tell(f"They get their vectors when the embedding model answers again: {failure}")
            return False
        self._pause = _FIRST_PAUSE
        return worked

    def _tell(self, detail: str) -> None:
        name, self._told = self.session.folder.name, True
        message = f"Memories in store '{name}' are saved, but can be found by keywords only. {detail}"
        self.session.env.events.emit(
            Problem("store_waiting", name, "Memories wait for the embedder", message)
        )

    def _embed(self, model: Model, texts: list[str]) -> Embedded | None:
        """None when the model refuses these very texts."""
        assert self._reindex.embedders
        try:
            return Embedded.of(model, self._reindex.embedders.embed(model, texts), len(texts))
        except Unavailable as error:
            if error.fault and error.fault.blames_input:
                self._last_refusal = error.fault.reason
                return None
            raise _Failed(str(error)) from error
        except Exception as error:  # Its text could quote a memory or a key.
            raise _Failed(f"it failed with {type(error).__name__}.") from error

    def _embed_and_store(self, model: Model, entries: list[Entry]) -> None:
        embedded = self._embed(model, [entry.text for entry in entries])
        if embedded and self._dimension_of(model) not in (0, embedded.dimension):
            if self._usual_dimension(model) != embedded.dimension:
                embedded, self._last_refusal = None, "its vector has another length than other texts'"
            elif self.session.view.space.model == model:
                with self.session.locked():
                    self._reindex.distrust_vectors(self.session)
        if embedded is None and len(entries) > 1:
            for entry in entries:
                self._embed_and_store(model, [entry])
        elif embedded is None:
            self._note_refusal(model, entries[0])
        else:
            with self.session.locked():
                if place := self._reindex.place(self.session, embedded):
                    self.session.fill(embedded.attach_to(entries), target=place == "target")
                    self._reindex.done += len(entries) * (place == "target")

    def _dimension_of(self, model: Model) -> int:
        """Of the vectors that the store has from `model`, or 0."""
        state = self.session.ledger.state
        return next((of.dimension for of in (state.space, state.target) if of and of.model == model), 0)

    def _usual_dimension(self, model: Model) -> int:
        if usual := self._embed(model, [HARMLESS_TEXT]):
            return usual.dimension
        raise _Failed("it refuses every text. Check its name, and that its server has it loaded.")

    def _note_refusal(self, model: Model, entry: Entry) -> None:
        reason = self._last_refusal.rstrip(".")
        self._usual_dimension(model)
        self._refused[model, entry.id] = (entry.text, self.session.env.clock())
        self._share_refused()
        named = [
            key
            for (by, key), (text, _) in self._refused.items()
            if by == model and (found := self.session.index.find(key)) and found.text == text
        ]
        more = f" and {len(named) - _MOST_NAMED:,} more" if len(named) > _MOST_NAMED else ""
        which = f"{'memory' if len(named) == 1 else 'memories'} {', '.join(named[:_MOST_NAMED])}{more}"
        reason = reason if len(named) == 1 else f"the last: {reason}"
        self._tell(f"The embedding model fails on the text of {which} ({reason}). Reword or delete each.")

    def _was_just_refused(self, model: Model, entry: Entry) -> bool:
        text, at = self._refused.get((model, entry.id), (None, 0.0))
        return text == entry.text and self.session.env.clock() - at < ASK_AGAIN_SECONDS

    def _share_refused(self) -> None:
        in_use = self.session.view.space.model
        refusals = self._refused.items()
        self.session.refused = {key: text for (model, key), (text, _) in refusals if model == in_use}

    def _batch(self, model: Model, entries: list[Entry | None]) -> list[Entry]:
        batch, room = list[Entry](), BATCH_CHARS
        for entry in entries:
            if entry and not self._was_just_refused(model, entry) and room > 0 and len(batch) < BATCH:
                batch.append(entry)
                room -= len(entry.text)
        return batch

    def _fill_waiting(self) -> bool:
        view = self.session.view
        model = view.space.model
        if model is None or model != self._reindex.serving(self.session) or not view.index.waiting:
            return False
        self._share_refused()
        slots = view.index.slots_in(WAITING)[: BATCH + len(self._refused)]
        if batch := self._batch(model, [view.index.entry(slot) for slot in slots]):
            self._embed_and_store(model, batch)
        return bool(batch)

    def _spot_check(self) -> bool:
        """Vectors from the host's files can sit under the wrong texts, or come from another model.

        A slip shifts every vector after it, so the sample leans to the end.
        """
        session, view, model = self.session, self.session.view, self._reindex.wanted
        if view.space.checked or model is None or view.space.model not in (None, model):
            return False
        ready = view.index.slots_in(READY).tolist()
        slots = dict.fromkeys(ready[:: len(ready) // 4 + 1] + ready[-4:])
        sample = [view.index.entry(slot, with_vector=True) for slot in slots]
        fresh = self._embed(model, [entry.text for entry in sample]) if sample else None
        fits = view.space.model is not None
        if fresh:
            stored = np.array([np.frombuffer(entry.vector or b"", np.float32) for entry in sample])
            fits = stored.shape == fresh.vectors.shape and bool(
                np.all(np.linalg.norm(normalised(stored) - fresh.vectors, axis=1) <= _SAME_VECTOR)
            )
        with session.locked():
            if session.view.space == view.space and fits:
                session.set_state(space=view.space.but(model=model, checked=True))
                self._reindex.retarget(session)
            elif session.view.space == view.space:
                self._reindex.distrust_vectors(session)
        return True

    def _build_target(self) -> bool:
        session, reindex = self.session, self._reindex
        with session.locked():
            target = session.ledger.state.target
            if not target:
                return False
            declined = target.phase == "declined" and reindex.stays_on_old(session)
            batch = [] if declined else self._missing(target)
        if not batch:
            decided = not declined and self._decide(target)
            self._parked = None if decided else target
            return decided
        self._parked = None
        tenth = reindex.done * 10 // max(len(session.index), 1)
        self._embed_and_store(target.model, batch)
        if reindex.done * 10 // max(len(session.index), 1) > tenth and target.phase == "running":
            reindex.announce(session)
        return True

    def _missing(self, target: Target) -> list[Entry]:
        ledger, job = self.session.ledger, (target.model, target.started_at, target.dimension)
        table = ledger.state.target_table
        if self._cursor[0] != job:
            self._cursor = (job, 0)
            (self._reindex.done,) = ledger.db.execute(f"SELECT count(*) FROM {table}").fetchone()
        rows = ledger.db.execute(
            "SELECT number, id FROM versions WHERE number >= ? AND removed IS NULL"
            f" AND NOT EXISTS (SELECT 1 FROM {table} WHERE version = number) ORDER BY number LIMIT ?",
            (self._cursor[1], BATCH + len(self._refused)),
        ).fetchall()
        if rows:
            self._cursor = (job, rows[0][0])
        return self._batch(target.model, [self.session.index.find(to_text(key)) for _, key in rows])

    def _decide(self, target: Target) -> bool:
        """The new set is whole: cut over, hold, or wait for more queries."""
        session, reindex, policy = self.session, self._reindex, self.session.env.policy()
        reason = ""
        if reindex.stays_on_old(session) and target.phase != "accepted" and len(session.index):
            shadows = [
                shadow for shadow in list(reindex.shadows) if session.index.slot(shadow[1]) is not None
            ]
            if target.phase == "held":
                return False
            if len(shadows) >= policy.swap_shadow_requests:
                agreement = self._agreement(target, shadows) if shadows else 1.0
                if agreement < policy.swap_consensus_min:
                    reason = (
                        f"only {agreement:.0%} of {len(shadows)} recent queries find their best memory among "
                        f"its top {SHADOW_TOP}, and the minimum is {policy.swap_consensus_min:.0%}"
                    )
            elif reindex.old_model_failed:
                reason = "the old model does not answer, so the two cannot be compared"
            else:
                return False
        with session.locked():
            if session.ledger.state.target == target and reason:
                reindex.hold(session, reason)
            elif session.ledger.state.target == target:
                reindex.complete(session)
        return True

    def _agreement(self, target: Target, shadows: list[tuple[str, str]]) -> float:
        """The share of queries for which fewer than `SHADOW_TOP` memories beat the old best hit."""
        queries = self._embed(target.model, [query for query, _ in shadows])
        if queries is None or queries.dimension != target.dimension:
            return 0.0
        scores, ids, after = [], list[str](), 0
        while True:
            with self.session.locked():
                rows = self.session.ledger.db.execute(
                    f"SELECT number, id, data FROM versions JOIN {self.session.ledger.state.target_table}"
                    " ON version = number WHERE number > ? AND removed IS NULL ORDER BY number LIMIT 1000",
                    (after,),
                ).fetchall()
            if not rows:
                break
            after = rows[-1][0]
            ids += [to_text(key) for _, key, _ in rows]
            vectors = np.array([np.frombuffer(row[2], np.float32) for row in rows])
            scores.append(normalised(vectors) @ queries.vectors.T)
        table, row_of = (
            np.concatenate(scores or [np.empty((0, len(shadows)))]),
            {k: at for at, k in enumerate(ids)},
        )
        agreed = sum(
            best in row_of and int((table[:, column] > table[row_of[best], column]).sum()) < SHADOW_TOP
            for column, (_, best) in enumerate(shadows)
        )
        return agreed / len(shadows)
