import pytest

from helpers.store import pins_on_disk
from helpers.store.pins import PIN, Pin, pin_of, with_pin
from helpers.store.records import Record
from helpers.store.repair import archive
from helpers.store.store import Store
from tests.unit.store.world import facts, record

MINE = Pin("user", "2026-03-01", everywhere=True)
NUTS = with_pin(record("nuts", "Allergic to peanuts."), MINE)


def test_a_pin_counts_only_on_the_memory_that_it_names():
    assert pin_of(NUTS) == MINE
    assert pin_of(Record("copy", NUTS.text, NUTS.metadata)) is None
    for written in (True, "all", {"everywhere": True}, {"id": ["nuts"]}):
        assert pin_of(record("nuts", "", **{PIN: written})) is None


@pytest.mark.parametrize("lineage", [{"consolidated_from": ["a", "nuts"]}, {"updated_from": "nuts"}])
def test_stocks_rewrite_inherits_the_pin_but_not_its_reach(lineage):
    assert pin_of(Record("new", "", NUTS.metadata | lineage)) == Pin("merge", MINE.at)


def test_a_loaded_store_follows_its_pins(world):
    store = world.open()
    world.put(store, facts(3))
    store.commit([NUTS])
    assert store.with_pins == [NUTS]
    unpinned = store.commit([with_pin(NUTS, None)])
    assert store.with_pins == []
    store.undo(unpinned.id)
    assert store.with_pins == [NUTS]
    store.commit(remove=["nuts"])
    assert store.with_pins == []


@pytest.mark.parametrize(
    "state", ["closed", "killed", "archived", "stock wrote", "stock deleted", "no ledger"]
)
def test_pins_are_read_without_loading_the_store(world, state):
    store, path = world.open(), world.path
    world.put(store, facts(3))
    store.checkpoint()
    world.put(store, {"nuts": NUTS.text}, **{PIN: NUTS.metadata[PIN]})
    if state == "killed":
        path = world.image()
    store.close()
    if state == "archived":
        archive.put_away(store._sessions.folder, world.env)
    elif state == "no ledger":
        store._sessions.folder.ledger.unlink()
    elif state.startswith("stock"):
        world.stock().put(facts(1, 9), ["nuts"] if state == "stock deleted" else [])
    cold = Store("default", path, world.env)
    before = pins_on_disk.stamps(cold)

    assert pins_on_disk.read(cold) == ([] if state == "stock deleted" else [NUTS])
    assert not cold.is_loaded
    assert pins_on_disk.stamps(cold) == before
