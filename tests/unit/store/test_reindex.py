import pytest

from helpers.core.outcomes import Unavailable
from helpers.store import embedding_cache
from helpers.store.errors import StoreError
from helpers.store.records import Embedded
from helpers.store.vectors.backfill import ASK_AGAIN_SECONDS, BATCH
from tests.unit.store.world import NEW, OLD, facts, record, texts

CONTENT = facts(100)


def swapping(world, **policy):
    world.configure(swap_enabled=True, swap_shadow_requests=5, **policy)
    world.filled(CONTENT)
    return world.open(model=NEW)


def ask(world, store, count, *, agreeing):
    """Queries that the old model answers well, and of which the new one understands `agreeing`."""
    for number in range(count):
        query, text = f"Question {number}", f"Fact number {number}."
        world.embedders.aliases[OLD, query] = text
        if number < agreeing:
            world.embedders.aliases[NEW, query] = text
        store._sessions.reindex.observe(query, world.find(store, query)[0].record.id)
    world.drain(store)


def test_writes_during_an_outage_get_their_vectors_when_it_ends(world):
    store = world.open()
    world.embedders.down.add(OLD)
    store.commit([record(key, text) for key, text in facts(3).items()])
    world.drain(store)
    world.drain(store)
    assert len(world.embedders.requests) == 1, "it rests between tries"
    assert world.is_open("store_waiting")

    world.embedders.down.clear()
    world.clock.now += 1

    assert world.verified(store) == facts(3)
    assert not world.is_open("store_waiting")


def test_a_text_that_the_embedder_refuses_holds_up_no_other(world):
    store = world.open()
    world.embedders.refused.add("Fact number 1.")
    store.commit([record(key, text) for key, text in facts(3).items()])

    world.drain(store)
    assert store.waiting == 1 and "memory id1" in world.problems("store_waiting")[0].message
    assert not store._sessions.busy

    store.commit([record("id1", "Reworded.")])
    assert world.verified(store)["id1"] == "Reworded."


ODD = {"NaN": [float("nan")] * 24, "zeros": [0.0] * 24, "another length": [1.0] * 5}


@pytest.mark.parametrize("fault", ODD)
@pytest.mark.parametrize("bad", [0, 39])
@pytest.mark.parametrize("job", ["backfill", "re-index", "first memories"])
def test_a_text_with_an_unusable_vector_is_named_and_holds_up_no_other(world, fault, bad, job):
    world.embedders.odd_answers[f"Fact number {bad}."] = ODD[fault]
    if job == "re-index":
        world.filled(facts(40))
    store = world.open(model=NEW)
    if job == "backfill":
        world.put(store, {"good": "Good."})
    if job != "re-index":
        store.commit([record(key, text) for key, text in facts(40).items()])

    world.drain(store)

    assert (store.vectors_model, store.dimension, store.waiting) == (NEW, 24, 1)
    assert world.find(store, "Fact number 7.")[0].record.id == "id7"
    assert store.search_words(f"number {bad}", 1)[0].record.id == f"id{bad}"
    message = world.problems("store_waiting")[-1].message
    assert f"memory id{bad} (" in message and fault in message
    assert len(world.embedders.requests) < 100


def test_a_vector_of_nan_that_stock_kept_is_made_again(world):
    stock = world.stock().put(facts(20, start=1))
    stock.db.add_embeddings([("Fact number 0.", [float("nan")] * 16)], [{"id": "id0"}], ["id0"])
    stock.put(facts(20, start=21))

    assert world.verified(world.open()) == facts(41)


def test_a_refused_text_is_offered_again_later(world):
    store = world.open()
    world.embedders.refused.add("Fact number 0.")
    store.commit([record(key, text) for key, text in facts(1).items()])
    world.drain(store)
    world.embedders.refused.clear()
    world.drain(store)
    assert store.waiting == 1

    world.clock.now += ASK_AGAIN_SECONDS

    assert world.verified(store) == facts(1)


def test_a_model_that_refuses_everything_costs_no_vector(world):
    world.filled(CONTENT)
    world.embedders.refused.add(NEW)
    store = world.open(model=NEW)
    world.drain(store)
    assert "refuses every text" in world.problems("store_waiting")[0].message
    world.embedders.requests.clear()

    store.open(OLD, world.embedders)

    assert world.verified(store) == CONTENT and len(world.embedders.texts_sent(OLD)) <= 8


def test_a_memory_edited_while_it_is_being_embedded_never_gets_the_old_vector(world):
    store, embed = world.open(), world.embedders.embed
    store.commit([record("a", "First.")])

    def edit_meanwhile(model, batch):
        world.embedders.embed = embed
        store.commit([record("a", "Second.")])
        return embed(model, batch)

    world.embedders.embed = edit_meanwhile

    assert world.verified(store) == {"a": "Second."}


def test_a_model_change_resumes_after_a_kill_and_keeps_the_old_vectors_until_it_is_whole(world):
    world.filled(CONTENT)
    store = world.open(model=NEW)
    store._sessions.backfill.step()
    store._sessions.backfill.step()
    with pytest.raises(Unavailable, match="re-indexed"):
        world.find(store, "Fact number 1.")
    assert store._sessions.reindex.progress(store._sessions.session)["done"] == 2 * BATCH
    assert "64 of 100" in world.problems("store_reindex")[-1].message

    assert world.verified(world.open(world.image(), model=OLD)) == CONTENT
    assert not world.embedders.texts_sent(OLD)
    resumed = world.open(path := world.image(), model=NEW)
    assert world.verified(resumed) == CONTENT
    assert sorted(world.embedders.texts_sent(NEW)) == sorted(CONTENT.values())
    assert not world.is_open("store_reindex")
    resumed.close()
    assert world.stock(path, NEW).verified() == CONTENT


def test_changes_made_during_a_reindex_are_in_the_new_set(world):
    world.filled(CONTENT)
    store = world.open(model=NEW)
    store._sessions.backfill.step()

    world.put(store, {"id0": "Edited.", "new": "New."}, remove=["id1", "id99"])
    expected = texts(store)

    assert world.verified(store) == expected and len(expected) == 99


def test_vectors_of_a_retired_model_are_never_stored_under_the_new_one(world):
    world.embedders.dimensions[NEW] = world.embedders.dimensions[OLD]
    world.filled(facts(2))
    store = world.open(model=NEW)
    world.drain(store)

    store.commit([record("late", "Late.")], embedded=world.embedders.embedded(OLD, ["Late."]))

    assert world.verified(store) == facts(2) | {"late": "Late."}


def test_an_undo_after_a_model_change_gets_a_new_vector(world):
    store = world.open()
    world.put(store, facts(2))
    removal = world.put(store, {}, remove=["id0"])
    store.open(NEW, world.embedders)
    world.drain(store)

    store.undo(removal.id)

    assert world.verified(store) == facts(2)


@pytest.mark.parametrize("noticed_by", ["search", "write"])
def test_a_new_dimension_under_the_same_name_starts_a_reindex(world, noticed_by):
    world.filled(CONTENT)
    embedding_cache.put(world.policy.embedding_cache_dir, OLD, "Fact number 1.", [0.0] * 16)
    store = world.open()
    world.embedders.dimensions[OLD] = 32

    if noticed_by == "search":
        with pytest.raises(Unavailable, match="re-indexed"):
            world.find(store, "Fact number 1.")
    else:
        world.put(store, {"id1": "Fact number 1."})
    store._sessions.backfill.step()
    store.checkpoint()

    assert world.stock(world.image()).verified() == CONTENT, "stock can take over in the middle"
    assert not list(world.policy.embedding_cache_dir.iterdir())
    assert world.verified(store) == CONTENT


def test_one_answer_of_another_dimension_costs_no_reindex(world):
    world.filled(CONTENT)
    store = world.open()

    with pytest.raises(Unavailable):
        store.search(Embedded.of(OLD, [[1.0, 0.0]], 1), 1)

    assert world.verified(store) == CONTENT and len(world.embedders.texts_sent(OLD)) <= 8


def test_stock_loads_a_store_with_a_text_that_the_model_refuses(world):
    store = world.open()
    world.put(store, facts(2))
    store.commit([record("bad", "Refused.")])
    store.checkpoint()
    world.embedders.refused.add("Refused.")
    world.drain(store)
    store.close()

    assert world.stock().put(facts(1, start=2)).db.index.ntotal == 4

    assert (len(store), store.waiting) == (4, 1) and not world.quarantined()


def test_a_swap_stays_on_the_old_model_until_enough_queries_agree(world):
    store = swapping(world)
    world.drain(store)
    world.put(store, {"new": "New."})
    ask(world, store, 4, agreeing=4)
    assert store.serving_model() == OLD and not store._sessions.busy

    ask(world, store, 5, agreeing=4)

    assert store.serving_model() == NEW
    assert world.verified(store) == CONTENT | {"new": "New."}


@pytest.mark.parametrize("accept", [True, False])
def test_a_swap_that_disagrees_holds_across_a_restart_until_the_user_answers(world, accept):
    store = swapping(world)
    ask(world, store, 5, agreeing=1)
    store.close()
    world.events.seen.clear()

    store = world.open(model=NEW)
    world.drain(store)
    assert store.serving_model() == OLD
    assert "% of 5 recent queries" in world.problems("store_swap_held")[0].message

    store.answer_swap(accept=accept)
    assert world.verified(store) == CONTENT
    assert store.serving_model() == (NEW if accept else OLD)
    assert not world.is_open("store_swap_held")


def test_a_swap_whose_old_model_is_down_asks_the_user(world):
    store = swapping(world)
    store._sessions.reindex.old_model_failed = True

    world.drain(store)

    assert "old model does not answer" in world.problems("store_swap_held")[0].message


def test_a_swap_whose_old_model_cannot_be_built_is_a_plain_reindex(world):
    world.embedders.missing.add(OLD)
    store = swapping(world)

    with pytest.raises(StoreError, match="no embedding swap"):
        store.answer_swap(accept=False)
    assert world.verified(store) == CONTENT and store.serving_model() == NEW
