"""Moving a memory to another store."""

from uuid import uuid4

from ..errors import StoreError
from ..pins import pin_of, with_pin
from ..records import Entry, Record
from ..store import Store
from .pages import knowledge_file


def move(source: Store, target: Store, key: str) -> list[tuple[Store, int]]:
    """Returns the changes, in the order in which to undo them.

    The copy is committed first, so a kill or a refusal between the two leaves the memory in both stores, and
    the same move then finishes. No two stores are locked at once.
    """
    if source is target:
        raise StoreError(f"The memory is in the store {target.name} already.")
    with source.in_use(), target.in_use():
        with source._sessions.locked(to_write=True) as session:
            entry, space = session.index.find(key, with_vector=True), session.view.space
        source.require_writable()
        if entry is None:
            raise StoreError(f"The store {source.name} has no memory with the id {key!r:.100}.")
        if file := knowledge_file(entry.record().metadata):
            raise StoreError(f"This memory belongs to the knowledge file {file}. Move that file instead.")
        with target._sessions.locked(to_write=True) as session:
            there = session.index.find(key)
            copy = _renamed(entry) if there and there.content != entry.content else entry
            # Under another model it waits for a vector of that one, and is found by its words meanwhile.
            if (session.view.space.model, session.view.space.dimension) != (space.model, space.dimension):
                copy = copy._replace(vector=None)
            add = [] if there and there.id == copy.id else [copy]
            target._admit(session, add, (), None)
            added = session.commit(session.why("move", f"from {source.name}"), add).id
        with source._sessions.locked(to_write=True) as session:
            if (now := session.index.find(key)) and now.content != entry.content:
                raise StoreError(f"The memory changed meanwhile, so it is now in {target.name} and here.")
            removed = session.commit(session.why("move", f"to {target.name}"), [], [key]).id
    return [(store, change) for store, change in ((source, removed), (target, added)) if change]


def _renamed(entry: Entry) -> Entry:
    record = entry.record()
    renamed = with_pin(Record(uuid4().hex[:10], record.text, record.metadata), pin_of(record))
    return Entry.of(renamed)._replace(vector=entry.vector)
