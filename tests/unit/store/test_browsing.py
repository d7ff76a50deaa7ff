"""Paging, sources, moving, and the history as an agent may read it."""

import pytest

from helpers.core.origin import caused_by
from helpers.store.browsing import earlier, moving, pages
from helpers.store.errors import StoreError
from helpers.store.ledger import history
from helpers.store.ledger.session import Session
from helpers.store.store import Store
from tests.unit.store.world import DAY, NEW, OLD, facts, texts

OSLO, DUBLIN = "Staging is in Oslo.", "Staging is in Dublin."


def ids(store, *asked):
    return [memory.id for memory in pages.page(store, *asked).memories]


def test_pages_cover_the_store_and_a_search_takes_words_or_an_id(world):
    store = world.open()
    world.put(store, facts(7) | {"oslo": OSLO, "far": "Bor i Tromsø. 東京に行く"})

    assert [*ids(store, "", 0, 5), *ids(store, "", 5, 5)] == list(store.all())[::-1]
    assert [pages.page(store, "", offset, 5).more for offset in (0, 4)] == [True, False]
    for query in ("oslo", "where is the STAGING?", "tagin", "osl"):
        assert ids(store, query) == ["oslo"]
    assert ids(store, "tromso") == ids(store, "東京") == ["far"]
    assert ids(store, "fact 3")[0] == "id3"
    assert ids(store, '" OR * (') == []


def test_the_source_and_the_last_recall_outlive_an_edit_the_history_and_a_restart(world):
    store = world.open()
    with caused_by("tool", "chat1"):
        world.put(store, {"a": OSLO, "gone": "Soon deleted."})
    with caused_by("dashboard"):
        world.put(store, {"a": DUBLIN})
    before = store.history()
    pages.note_recalled(store, {"a": 5.0, "gone": 6.0, "never there": 7.0})
    assert store.history() == before
    store.commit(remove=["gone"])

    for _ in range(2):
        world.put(store, {"b": "Another."})
        store.checkpoint()
        world.clock.now += 40 * DAY
        with store._sessions.locked() as session:
            history.expire(session)
            assert session.ledger.db.execute("SELECT id FROM recalled").fetchall() == [(b"a",)]

    [memory] = pages.described(world.open(world.image()), ["a", "gone"])
    assert "tool" not in [change.cause for change in store.history()]
    assert (memory.source, memory.chat, memory.recalled_at) == ("saved by the agent", "chat1", 5.0)


def two_stores(world, model):
    source, target = world.open(), Store("other", world.root / "other", world.env)
    world._opened.append(target)
    target.open(model, world.embedders)
    world.put(source, {"a": OSLO}, timestamp="2020-01-01")
    world.put(target, {"b": "Already here."})
    return source, target


@pytest.mark.parametrize("model", [OLD, NEW])
def test_a_moved_memory_gets_a_vector_of_its_new_store_and_can_move_back(world, model):
    source, target = two_stores(world, model)

    changes = moving.move(source, target, "a")

    assert target.waiting == (model == NEW)
    assert (texts(source), world.verified(target)["a"]) == ({}, OSLO)
    [moved] = pages.described(target, ["a"])
    assert (moved.saved, moved.source) == ("2020-01-01", "moved here from default")
    for store, change in changes:
        store.undo(change)
    assert (world.verified(source), list(target.all())) == ({"a": OSLO}, ["b"])


@pytest.mark.parametrize("commits", [0, 1])
def test_a_kill_in_a_move_loses_nothing_and_the_same_move_finishes(world, monkeypatch, commits):
    source, target = two_stores(world, NEW)
    images, commit = [], Session.commit

    def imaged(session, *arguments):
        images.append((world.image(source.path), world.image(target.path)))
        return commit(session, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Session, "commit", imaged)
        moving.move(source, target, "a")

    source, target = world.open(images[commits][0]), world.open(images[commits][1], NEW)
    assert texts(source) == {"a": OSLO}
    moving.move(source, target, "a")
    assert (texts(source), world.verified(target)) == ({}, {"a": OSLO, "b": "Already here."})


def test_a_move_overwrites_nothing_and_leaves_knowledge_to_its_file(world):
    source, target = two_stores(world, OLD)
    world.put(target, {"a": "Another with this id."})
    world.put(source, {"k": "From a file."}, knowledge_source=True, source_file="notes.md")

    moving.move(source, target, "a")

    assert sorted(texts(target).values()) == ["Already here.", "Another with this id.", OSLO]
    for to, key, why in ((target, "k", "notes.md"), (target, "a", "no memory"), (source, "k", "already")):
        with pytest.raises(StoreError, match=why):
            moving.move(source, to, key)


def quotable(store):
    changes = [*earlier.changes(store, 50), *earlier.search(store, "staging", 50)]
    return {each.text for change in changes for each in (*change.added, *change.removed)} - {None}


@pytest.mark.parametrize(("cause", "heir"), [("dashboard", "a"), ("tool", "b"), ("consolidation", "b")])
def test_a_superseded_text_is_quoted_until_its_heir_is_forgotten(world, cause, heir):
    store = world.open()
    world.put(store, {"a": OSLO})
    with caused_by(cause):
        world.put(store, {heir: DUBLIN}, remove=["a"])
    [found] = earlier.search(store, "Where was staging before?", 5)
    assert [each.text for each in (*found.removed, *found.added)] == [OSLO, DUBLIN]

    with caused_by("tool"):
        forget = store.commit(remove=[heir]).id
    assert quotable(store) == set()
    assert earlier.search(store, "dublin", 5)[0].id == forget

    store.undo(forget)
    assert quotable(store) == {OSLO, DUBLIN}
    store.purge([heir])
    assert quotable(store) == set()


def test_what_was_moved_away_or_undone_is_not_quoted(world):
    source, target = two_stores(world, OLD)
    moving.move(source, target, "a")
    source.undo(world.put(source, {"c": DUBLIN}).id)
    assert quotable(source) == set()

    world.put(source, {"d": "Staging is slow."})
    source.undo(world.put(source, {"d": "Staging has a mistake that was undone."}).id)
    assert quotable(source) == {"Staging is slow."}
