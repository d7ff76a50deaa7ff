"""No surrogate comes out of a store, whoever put it in."""

import io
import json
from contextlib import contextmanager

import pytest

from helpers.core.traces import Traces
from helpers.store import records
from helpers.store.folder import Folder
from helpers.store.repair.health import check_files
from helpers.store.stores import Stores
from helpers.store.transfer import export_lines, import_file
from tests.unit.store.world import OLD, facts, record, texts

HIGH, LOW = "\ud83d", "\ude86"
RAW, MENDED = f"Takes the train {HIGH}{LOW} at nine {HIGH}.", "Takes the train 🚆 at nine \ufffd."
RAW_METADATA = {"area": f"trips{LOW}", f"key{HIGH}": [{"deep": RAW}]}
METADATA = {"area": "trips\ufffd", "id": "a", "key\ufffd": [{"deep": MENDED}]}


@contextmanager
def earlier_release():
    """It stored text as it came."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "well_formed", lambda text: text)
        yield


def written_earlier(world, content, *, embedded=False, **metadata):
    with earlier_release():
        store = world.open()
        world.put(store, facts(2))
        for text in content:
            vectors = world.embedders.embedded(OLD, [MENDED]) if embedded else None
            store.commit([record("a", text, **metadata)], embedded=vectors)
        store.checkpoint()
        with store._sessions.locked() as session:
            session.set_state(surrogates_checked=False)
        store.close()


def stock_document(world):
    return world.stock(world.image()).db.docstore._dict["a"]


def test_a_commit_is_mended_and_found_again_by_the_text_that_was_given(world):
    store = world.open()
    store.commit([record("a", RAW, **RAW_METADATA)])

    assert store.get(["a"]) == [records.Record("a", MENDED, METADATA)]
    assert store.duplicate_of(RAW_METADATA["area"], RAW).id == "a"
    assert store.commit(remove_if_unchanged={"a": RAW}).removed == ("a",)


def test_an_import_is_mended(world):
    store, line = world.open(), json.dumps({"id": "a", "text": RAW, "metadata": RAW_METADATA}).encode()

    import_file(store, io.BytesIO(line), secrets={})

    [imported] = store.get(["a"])
    assert imported.metadata.pop("imported_at") and imported == records.Record("a", MENDED, METADATA)
    assert import_file(store, io.BytesIO(line), secrets={}).unchanged == 1


@pytest.mark.parametrize("adopted", [True, False], ids=["adopted", "outside change"])
def test_what_stock_saved_is_mended(world, adopted):
    if not adopted:
        world.filled(facts(2))
    world.embedders.aliases[OLD, RAW] = MENDED
    world.stock().put({"a": RAW}, **RAW_METADATA)

    store = world.open()

    assert store.get(["a"]) == [records.Record("a", MENDED, METADATA)]
    assert world.verified(store)["a"] == MENDED and not world.quarantined()


def test_a_store_of_an_earlier_release_is_mended_everywhere(world):
    written_earlier(world, [f"Before {LOW}", RAW], **RAW_METADATA)
    assert stock_document(world).page_content == RAW

    store = world.open()

    assert world.verified(store) == facts(2) | {"a": MENDED}
    assert world.embedders.texts_sent(OLD) == [MENDED]
    assert store.search_words("train", 1)[0].record.metadata == METADATA
    assert json.loads([*export_lines(store)][-1]) == {"id": "a", "text": MENDED, "metadata": METADATA}
    [change] = store.history(1)
    assert (change.added[0].text, change.removed[0].text) == (MENDED, "Before \ufffd")
    store.close()
    assert (stock_document(world).page_content, stock_document(world).metadata) == (MENDED, METADATA)

    store = world.open()
    assert not store.waiting and not store.undo(change.id).skipped
    assert texts(store)["a"] == "Before \ufffd"
    assert not world.quarantined() and not world.problems("store_changed_outside")


@pytest.mark.parametrize(
    ("text", "metadata"), [(RAW, {}), (MENDED, {"note": HIGH})], ids=["text", "metadata"]
)
def test_a_switch_off_mends_the_checkpoint_of_a_store_that_nobody_opened(world, text, metadata):
    written_earlier(world, [text], embedded=True, **metadata)

    Stores(world.env, lambda: {"default": world.path}).hand_back()

    assert world.stock(world.image()).verified() == facts(2) | {"a": MENDED}
    assert stock_document(world).metadata.get("note") == ("\ufffd" if metadata else None)
    assert not check_files(Folder("default", world.path)).behind and not world.quarantined()


def test_a_sound_store_of_an_earlier_release_is_not_written_again(world):
    written_earlier(world, ["한국어 🚆"], embedded=True, note="🚆 \\ud83d")
    before = Folder("default", world.path).stamps()

    world.open().close()

    assert Folder("default", world.path).stamps() == before


def test_such_a_memory_that_stock_has_deleted_stays_deleted(world):
    written_earlier(world, [RAW], embedded=True)
    world.stock().put({}, remove=["a"])

    assert world.verified(world.open()) == facts(2) and not world.quarantined()


def test_a_purge_names_a_copy_that_holds_the_text_as_it_was_written(world):
    written_earlier(world, [RAW])
    world.policy.quarantine_dir.mkdir(parents=True)
    (copy := world.policy.quarantine_dir / "index.pkl").write_bytes((world.path / "index.pkl").read_bytes())

    assert Traces(world.open().purge(["a"]).texts).in_file(copy)
