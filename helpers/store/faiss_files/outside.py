"""Judging the host's files against a sound ledger, and taking in what someone else changed."""

from dataclasses import dataclass, field

from ...core.events import Problem
from ..folder import CHECKSUM, INDEX, MODEL, PICKLE, STOCK_FILES
from ..ledger.session import Session
from ..ledger.state import Space
from ..records import Entry, to_text
from . import stock_files, stock_pickle
from .stock_files import StockStore

# Stock's wipe leaves nothing. The margin is for memories that it had not loaded.
MASS_LOSS_SHARE = 0.9


@dataclass(slots=True)
class Verdict:
    faults: list[str] = field(default_factory=list)
    # Set when both files of the pair are someone else's work, sound or not.
    theirs: StockStore | None = None
    changed: bool = False
    # The files are a checkpoint that the ledger has not come to: it is an older copy.
    ahead: bool = False


def judge(session: Session) -> Verdict:
    state, files = session.ledger.state, session.files
    known = [state.saved.files, *([state.staged.files] if state.staged else [])]
    changed = {name for name in STOCK_FILES if all(files.get(name) != ours.get(name) for ours in known)}
    if state.staged:
        changed -= {CHECKSUM, MODEL} - set(files)
    if not changed:
        return Verdict()
    # A checkpoint has no model file while a memory waits for its vector.
    gained_model = MODEL in files and all(MODEL not in ours for ours in known)
    if gained_model and changed == {MODEL}:  # A later one's, under files that were copied over it.
        return Verdict(changed=True)
    stock = stock_files.read(session.folder, files)
    if PICKLE in changed & set(files) and stock_pickle.holds_changes_after(
        session.folder.path / PICKLE, session.ledger.last_change
    ):
        if INDEX not in changed:  # It is as old as the ledger, so its rows need not be this pickle's.
            stock.dimension = 0
        return Verdict(stock.faults, stock, changed=True, ahead=True)
    # Stock's re-index can leave the pickle as it was; or the index, if what waited was then deleted.
    reindexed = {INDEX, MODEL} <= changed or (gained_model and PICKLE in changed)
    rewritten = {INDEX, PICKLE} <= changed or (reindexed and not stock.faults)
    if rewritten and (PICKLE in files or INDEX in files):
        return Verdict(stock.faults, stock, changed=True)
    if changed <= {PICKLE, CHECKSUM, MODEL} and PICKLE in changed and not stock.faults:
        add, remove = _difference(session, stock)
        if not add and not remove:  # Stock saved again what we wrote, in its own bytes.
            return Verdict(changed=True)
    faults = [
        f"{name} differs from the last checkpoint" if name in files else f"{name} is missing"
        for name in STOCK_FILES
        if name in changed
    ]
    return Verdict(faults, changed=True)


def _difference(session: Session, stock: StockStore, *, ahead: bool = False) -> tuple[list[Entry], list[str]]:
    """What the files have that their checkpoint had not.

    Ledger writes since then stand, unless they were edited or the files are `ahead` of them too.
    """
    index, state = session.index, session.ledger.state
    since, unsaved = (session.ledger.head, {}) if ahead else (state.saved.change, session.unsaved)
    replaced = {v.entry[:3] for v in session.ledger.versions("v.removed > ?", since)}
    add = [
        entry
        for key, entry in stock.entries.items()
        if entry[:3] not in replaced and key not in state.purged
        if (ours := index.find(key)) is None or ours.content != entry.content
    ]
    remove = [key for key in index.slots_by_id() if key not in stock.entries and key not in unsaved]
    return add, remove


def never_seen(session: Session, entries: list[Entry]) -> list[Entry]:
    seen = {to_text(key) for (key,) in session.ledger.db.execute("SELECT id FROM versions")}
    seen.update(session.ledger.state.purged)
    return [entry._replace(vector=None) for entry in entries if entry.id not in seen]


def take_in(session: Session, stock: StockStore, *, ahead: bool) -> bool:
    """One undoable change. Returns whether it looks like a wipe."""
    add, remove = _difference(session, stock, ahead=ahead)
    had = sum(ahead or key not in session.unsaved for key in session.index.slots_by_id())
    wiped = bool(remove) and len(remove) >= MASS_LOSS_SHARE * had
    state = session.ledger.state
    change = session.commit(
        session.why("outside"),
        [entry._replace(vector=None) for entry in add],
        remove,
        saved=state.saved.but(files=dict(session.files), sound=False),
        staged=None,
        mass_losses=(*state.mass_losses, session.ledger.head + 1) if wiped else state.mass_losses,
    )
    _take_vectors(session, stock)
    if change.id and not wiped:
        session.env.events.emit(
            Problem(
                "store_changed_outside",
                session.folder.name,
                "Memory was changed from outside",
                f"The files of memory store '{session.folder.name}' were changed by something else: "
                f"{len(add):,} memories added or edited, {len(remove):,} removed. "
                f"This was taken in as change {change.id}, which can be undone.",
                "info",
                passing=True,
            )
        )
    session.env.count("outside_changes", bool(change.id))
    return wiped


def _take_vectors(session: Session, stock: StockStore) -> None:
    space = session.view.space
    if not stock.model or not stock.entries or not stock.dimension:
        return
    if (stock.model, stock.dimension) != (space.model, space.dimension):
        session.clear_target(target=None)
        session.fill(stock.entries.values(), target=True)
        session.cut_over(Space(model=stock.model, dimension=stock.dimension, checked=False))
    elif session.index.waiting:
        session.set_state(space=space.but(checked=False))
        session.fill(stock.entries.values())


def mass_loss_notice(session: Session) -> Problem | None:
    changes = session.ledger.state.mass_losses
    if not changes:
        return None
    listed = ", ".join(map(str, changes))
    (count,) = session.ledger.db.execute(
        f"SELECT sum(removed) FROM changes WHERE id IN ({listed})"
    ).fetchone()
    return Problem(
        "store_mass_loss",
        session.folder.name,
        "Almost all memories disappeared",
        f"{count:,} memories vanished from store '{session.folder.name}' through a change made outside "
        "this plugin. Agent Zero does that to a store whose checksum does not match. They are in the history "
        f"(change {listed}): restore them, or dismiss this notice if you meant to remove them.",
        "error",
    )
