import pytest
from langchain.embeddings import CacheBackedEmbeddings
from langchain.storage import LocalFileStore
from langchain_core.embeddings import FakeEmbeddings

from helpers.core.origin import caused_by
from helpers.store import embedding_cache
from helpers.store.errors import StoreError
from helpers.store.ledger import history, purge
from helpers.store.records import Model
from tests.unit.store.world import DAY, facts, flip, texts

SECRET = "The door code is zanzibar4711."


def expire(store):
    store.checkpoint()
    with store._sessions.locked() as session:
        history.expire(session)


def holding(path, needle=b"zanzibar"):
    return [file for file in path.rglob("*") if file.is_file() and needle in file.read_bytes()]


def test_a_change_records_its_time_cause_chat_and_texts(world):
    store = world.open()
    world.put(store, facts(1))
    with caused_by("tool", "chat-1"):
        world.put(store, {"id0": "Edited."})

    (change,) = store.history(chat="chat-1")

    assert (change.at, change.cause, change.chat) == (world.now(), "tool", "chat-1")
    assert (change.added[0].text, change.removed[0].text) == ("Edited.", "Fact number 0.")
    assert [past.id for past in store.history(1, before=change.id)] == [change.id - 1]


def test_an_undo_needs_no_embedder_and_can_be_undone(world):
    store = world.open()
    world.put(store, facts(2))
    merge = world.put(store, {"merged": "Both."}, remove=facts(2))

    undo = store.undo(merge.id)
    assert world.verified(store) == facts(2)
    store.undo(undo.change)

    assert world.verified(store) == {"merged": "Both."}
    assert not world.embedders.requests


def test_an_undo_leaves_alone_what_was_changed_again_since(world):
    store = world.open()
    first = world.put(store, facts(2))
    world.put(store, {"id1": "Edited later."})

    assert store.undo(first.id).skipped == ["id1"]
    assert texts(store) == {"id1": "Edited later."}


def test_undoing_a_chat_brings_back_what_it_merged_but_not_what_it_forgot(world):
    store = world.open()
    world.put(store, facts(2))
    with caused_by("memorize", "ours"):
        world.put(store, {"a": "Ours."})
    with caused_by("memorize", "theirs"):
        world.put(store, {"b": "Theirs."})
    with caused_by("consolidation", "ours"):
        world.put(store, {}, remove=["a", "id0"])
        world.put(store, {"merged": "Ours and fact 0."})
    with caused_by("tool", "ours"):
        world.put(store, {}, remove=["id1"])

    store.undo_chat("ours")

    assert world.verified(store) == {"id0": "Fact number 0.", "b": "Theirs."}


def test_a_restore_previews_without_changing_and_is_undoable(world):
    store = world.open()
    world.put(store, facts(3))
    moment = world.now()
    world.put(store, {"id1": "Edited.", "new": "New."}, remove=["id0"])
    latest = texts(store)

    preview = store.restore(moment, preview=True)
    assert ({r.id for r in preview.restored}, [r.id for r in preview.removed]) == ({"id0", "id1"}, ["new"])
    assert preview.change is None and texts(store) == latest

    done = store.restore(moment)
    assert world.verified(store) == facts(3)
    store.undo(done.change)
    assert texts(store) == latest


def test_a_restore_leaves_imported_knowledge_to_its_files(world):
    store = world.open()
    moment = world.now()
    with caused_by("knowledge"):
        world.put(store, {"k": "From a file."})

    store.restore(moment)

    assert list(store.all()) == ["k"]


def test_a_clock_that_is_set_back_does_not_reorder_the_history(world):
    store = world.open()
    start = world.now()
    world.put(store, facts(1))
    world.clock.now -= 100
    world.put(store, facts(1, start=1))

    store.restore(start)

    assert not len(store)


def test_going_back_beyond_the_history_is_refused(world):
    world.stock().put(facts(2))
    store = world.open()

    with pytest.raises(StoreError, match="starts at 2030-"):
        store.restore(world.now() - 1)
    for change in (1, 99):
        with pytest.raises(StoreError, match="cannot be undone"):
            store.undo(change)
    assert len(store) == 2


def test_history_expires_after_the_retention_period_and_live_memories_never(world):
    store = world.open()
    world.put(store, facts(3))
    old = world.put(store, {}, remove=["id0"])
    world.clock.now += 20 * DAY
    recent = world.put(store, {}, remove=["id1"])
    world.clock.now += 11 * DAY

    expire(store)

    assert [(record.id, live) for record, live in store.everything_held()] == [("id1", False), ("id2", True)]
    with pytest.raises(StoreError, match="cannot be undone"):
        store.undo(old.id)
    store.undo(recent.id)
    assert world.verified(world.open(world.image())) == facts(2, start=1)


def test_an_unanswered_mass_loss_outlasts_the_retention_period(world):
    world.filled(facts(5))
    (world.path / "index.faiss").unlink()
    world.stock()
    store = world.open()
    world.clock.now += 60 * DAY

    expire(store)
    store.answer_mass_loss(restore=True)

    assert texts(store) == facts(5)


def test_a_purge_leaves_no_trace_outside_quarantine(world):
    world.filled(facts(200) | {"s": SECRET + " More." * 5000})
    flip(world.path / "index.faiss")
    store = world.open()
    edit = world.put(store, {"s": SECRET})
    assert store.search_words("zanzibar4711", 5)
    cache = LocalFileStore(world.policy.embedding_cache_dir)
    CacheBackedEmbeddings.from_bytes_store(FakeEmbeddings(size=4), cache, namespace="m").embed_documents(
        [SECRET, "kept"]
    )

    purged = store.purge(["s", "never there"])

    assert purged.ids == ["s"] and holding(world.root) == [world.quarantined()[0] / "index.pkl"]
    assert not holding(world.path, world.embedders.vector(store.serving_model(), SECRET).tobytes())
    assert len(list(cache.yield_keys())) == 1
    assert not store.search_words("zanzibar4711", 5)
    store.undo(edit.id)
    assert world.stock().verified() == texts(world.open(world.image())) == texts(store) == facts(200)


def test_a_purge_also_wipes_a_memory_whose_history_has_expired(world):
    store = world.open()
    store._sessions.session.ledger.db.execute("PRAGMA secure_delete=OFF")  # As SQLite ships.
    world.put(store, facts(3) | {"s": SECRET})
    world.put(store, {}, remove=["s"])
    world.clock.now += 31 * DAY
    expire(store)
    assert holding(world.path)

    store.purge(["s"])

    assert not holding(world.path) and world.verified(store) == facts(3)


def test_a_purge_of_an_earlier_text_keeps_the_cleaned_memory(world):
    store = world.open()
    world.put(store, {"s": SECRET})
    store.checkpoint()
    world.put(store, {"s": "The door code is hidden."})

    store.purge([], containing="zanzibar")

    assert not holding(world.path) and world.verified(store) == {"s": "The door code is hidden."}


def test_a_purge_that_was_killed_is_finished_later_even_if_stock_ran(world):
    world.filled(facts(3) | {"s": SECRET})
    with world.open()._sessions.locked() as session:
        purge.erase(session, purge.select(session, ["s"], ""))
    path = world.image()
    assert holding(path)
    world.stock(path).put(facts(4))

    store = world.open(path)
    store.purge([])

    assert not holding(path) and texts(store) == facts(4)


def test_the_embedding_cache_is_the_one_that_stock_uses(tmp_path):
    cached = CacheBackedEmbeddings.from_bytes_store(
        FakeEmbeddings(size=2), LocalFileStore(tmp_path), namespace="p_a_b"
    )

    embedding_cache.put(tmp_path, Model("p", "a/b"), "Some text.", [0.5, 0.25])

    assert cached.embed_documents(["Some text."]) == [[0.5, 0.25]]
    assert embedding_cache.get(tmp_path, Model("p", "a/b"), "Some text.", 3) is None
