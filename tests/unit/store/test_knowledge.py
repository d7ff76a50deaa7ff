import json

import pytest

from helpers.core.origin import caused_by
from tests.unit.store.world import HARMS, facts

SOURCE = {"knowledge_source": True, "source_path": "/k/guide.md"}


def manifest(path):
    return json.loads((path / "knowledge_import.json").read_text())


def list_in_manifest(world, *ids):
    entry = {"file": "/k/guide.md", "checksum": "abc", "ids": ids}
    (world.path / "knowledge_import.json").write_text(json.dumps({"/k/guide.md": entry}))


def import_guide(world, store, *ids):
    with caused_by("knowledge"):
        world.put(store, {key: f"Part {at}." for at, key in enumerate(ids)}, **SOURCE)


def test_knowledge_that_stock_wiped_long_ago_is_imported_again(world):
    world.stock().put(facts(1))
    list_in_manifest(world, "k1")

    world.open()

    assert manifest(world.path)["/k/guide.md"]["checksum"] == ""


def test_knowledge_that_the_user_deleted_stays_deleted(world):
    store = world.open()
    import_guide(world, store, "k1", "k2")
    list_in_manifest(world, "k1", "k2")
    store.commit(remove=["k1", "k2"])
    store.close()

    store.open()

    assert manifest(world.path)["/k/guide.md"]["checksum"] == "abc"


def test_an_import_that_was_killed_before_its_manifest_is_not_doubled(world):
    store = world.open()
    list_in_manifest(world, "k0")
    import_guide(world, store, "k1", "k2")
    path = world.image()

    world.open(path)

    assert manifest(path)["/k/guide.md"] == {"file": "/k/guide.md", "checksum": "", "ids": ["k0", "k1", "k2"]}


@pytest.mark.parametrize("loaded", [False, True])
@pytest.mark.parametrize("harm", ["cut", "emptied", "zeroed"])
def test_a_damaged_manifest_is_rebuilt_and_spares_consolidated_memories(world, harm, loaded):
    world.stock().put({"k1": "Part."}, **SOURCE).put({"m": "Merged."}, **SOURCE, consolidation_action="merge")
    list_in_manifest(world, "k1")
    store = world.open()
    if not loaded:
        store.close()
    HARMS[harm](world.path / "knowledge_import.json")

    store.open()

    assert manifest(world.path)["/k/guide.md"]["ids"] == ["k1"]
    assert (world.quarantined()[0] / "knowledge_import.json").exists()


def test_restoring_a_wipe_does_not_double_what_was_imported_again(world):
    store = world.open()
    import_guide(world, store, "k1")
    list_in_manifest(world, "k1")
    world.put(store, facts(2))
    store.close()
    (world.path / "index.faiss").unlink()
    world.stock()

    store.open()
    assert manifest(world.path)["/k/guide.md"]["checksum"] == ""
    import_guide(world, store, "k2")
    store.answer_mass_loss(restore=True)

    assert sorted(store.all()) == ["id0", "id1", "k2"]
