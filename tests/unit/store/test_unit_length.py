import numpy as np
import pytest
from langchain_community.vectorstores import FAISS

from helpers.host.stores.stock_cosine import by_cosine
from helpers.store.index import Index
from helpers.store.records import Columns, Entry
from helpers.store.unit_length import normalised
from tests.unit.store.world import OLD, facts, record

FACTS = facts(8)
ASKED = FACTS["id3"]


def cosines(world):
    vectors = {key: world.embedders.vector(OLD, text).astype(float) for key, text in FACTS.items()}
    units = {key: vector / np.linalg.norm(vector) for key, vector in vectors.items()}
    return pytest.approx({key: unit @ units["id3"] for key, unit in units.items()}, abs=1e-5)


@pytest.mark.parametrize("length", [0.1, 9])
@pytest.mark.parametrize("way", ["written", "reopened", "adopted", "backfilled"])
def test_scores_are_cosines_and_stock_gets_its_own_vectors_back(world, way, length):
    world.embedders.length = length
    if way == "adopted":
        world.stock().put(FACTS)
    elif way == "reopened":
        world.filled(FACTS)
    store = world.open()
    if way == "written":
        world.put(store, FACTS)
    elif way == "backfilled":
        store.commit([record(key, text) for key, text in FACTS.items()])
    world.drain(store)
    store.commit([record("id1", FACTS["id1"], tag="keeps its vector")])

    assert {hit.record.id: hit.score for hit in world.find(store, ASKED, 8)} == cosines(world)
    assert not world.problems("store_reindex")
    store.close()
    assert world.stock().verified() == FACTS


def test_unit_vectors_keep_their_bits_and_zeros_stay_zeros():
    unit = normalised(np.random.default_rng(1).normal(size=(1, 384)))[0]
    rows = normalised(np.array([unit, 0 * unit, 1e30 * unit, 1e-30 * unit]))

    assert rows[0].tobytes() == unit.tobytes()
    assert not rows[1].any()
    assert np.allclose(rows[2:], unit)


def test_a_batch_that_spans_two_blocks_is_scaled_in_both():
    given = np.random.default_rng(2).normal(size=(9000, 4)).astype(np.float32)
    entries = [Entry(str(at), str(at), "{}", "main", row.tobytes()) for at, row in enumerate(given)]
    index, slots = Index(), np.arange(9000)
    for part in (slice(0, 8000), slice(8000, 9000)):
        index.apply(Columns.of(range(9000)[part], entries[part]))

    rows = np.concatenate([block[rows] for block, rows in index.by_block(slots)])
    assert np.allclose(np.linalg.norm(rows, axis=1), 1, atol=1e-4)
    assert np.allclose(np.frombuffer(index.as_given(slots), np.float32), given.ravel())


@pytest.mark.parametrize("length", [1, 9])
def test_a_stock_store_is_searched_by_cosine_and_left_as_it_is(world, length):
    world.embedders.length = length
    stock = world.stock().put(FACTS)
    search = by_cosine(FAISS.similarity_search_with_score_by_vector, lambda: True)

    found = search(stock.db, stock.model.embed(ASKED), k=20)

    assert {document.metadata["id"]: score for document, score in found} == cosines(world)
    assert found[0][0].page_content == ASKED
    assert stock.verified() == FACTS
