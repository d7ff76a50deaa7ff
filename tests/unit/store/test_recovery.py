import itertools
import os
import pickle
import random
import shutil

import numpy as np
import pytest

from helpers.core.events import Noted
from helpers.store.errors import Damaged, DiskFault
from helpers.store.repair.recovery import NeedsRepair
from tests.unit.fakes import make_disk_flaky
from tests.unit.store.world import HARMS, NEW, OLD, facts, flip, texts

STOCK_FILES = ["index.faiss", "index.pkl", "index.faiss.sha256", "embedding.json"]
LEDGER = ".hardening/ledger.db"
CONTENT = facts(40)


def notice(world):
    (problem,) = world.problems("store_repaired") + world.problems("store_lost")
    return problem


def test_a_sound_store_is_adopted_without_a_write_to_its_files(world):
    world.stock().put(CONTENT)
    before = [(world.path / name).stat() for name in STOCK_FILES]

    store = world.open()
    assert world.verified(store) == CONTENT
    store.close()

    assert [(world.path / name).stat().st_mtime_ns for name in STOCK_FILES] == [s.st_mtime_ns for s in before]
    assert len(world.embedders.texts_sent(OLD)) <= 8
    assert (world.path / ".hardening/.gitignore").read_text() == "*\n"
    assert not world.quarantined()


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("name", STOCK_FILES)
def test_the_ledger_rebuilds_any_file_of_the_hosts(world, name, harm):
    world.filled(CONTENT)
    HARMS[harm](world.path / name)
    found = (world.path / name).read_bytes() if harm != "missing" else None

    store = world.open()

    assert world.stock(world.image()).verified() == world.verified(store) == CONTENT
    assert not world.embedders.requests
    assert name in notice(world).message and "Nothing was lost" in notice(world).message
    if found is not None:
        assert (world.quarantined()[0] / name).read_bytes() == found


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("names", [*itertools.combinations(STOCK_FILES, 2), STOCK_FILES], ids="+".join)
def test_the_ledger_rebuilds_several_at_once(world, names, harm):
    world.filled(CONTENT)
    for name in names:
        HARMS[harm](world.path / name)

    assert world.verified(world.open()) == world.stock().verified() == CONTENT


def put_back_an_older_ledger(world):
    world.filled(CONTENT)
    old, store = world.image(), world.open()
    world.put(store, {"new": "Newer.", "id1": "Edited."} | facts(100, start=40), remove=["id0"])
    expected = texts(store)
    store.close()
    shutil.copy(old / LEDGER, world.path / LEDGER)
    return expected


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("name", ["index.faiss", "index.faiss.sha256", "embedding.json"])
def test_an_older_ledger_gives_way_to_a_whole_pickle_whatever_else_is_damaged(world, name, harm):
    expected = put_back_an_older_ledger(world)
    HARMS[harm](world.path / name)

    assert world.verified(world.open()) == expected
    assert not world.problems("store_lost")


def test_an_older_ledger_beside_a_cut_pickle_keeps_what_can_be_read_and_admits_the_rest(world):
    put_back_an_older_ledger(world)
    HARMS["cut"](world.path / "index.pkl")

    assert {"id39", "new", "id40"} <= set(world.verified(world.open()))
    assert notice(world).kind == "store_lost" and "older than the checkpoint" in notice(world).message


def test_a_newer_pickle_is_never_paired_with_the_index_of_an_older_ledger(world):
    world.filled(CONTENT)
    old, store = world.image(), world.open()
    world.put(store, {"new": "Newer."}, remove=["id39"])
    store.close()
    shutil.copy(world.path / "index.pkl", old / "index.pkl")

    store = world.open(old)

    assert not world.find(store, CONTENT["id39"], floor=0.999)
    assert world.verified(store) == facts(39) | {"new": "Newer."}


def test_a_newer_checkpoint_also_overrules_what_an_older_ledger_had_not_saved(world):
    world.filled(CONTENT)
    store = world.open()
    delete = world.put(store, {"purged": "Later purged."}, remove=["id0"])
    old = world.image()
    store.undo(delete.id)
    store.purge(["purged"])
    store.close()
    for name in STOCK_FILES:
        shutil.copy(world.path / name, old / name)

    assert world.verified(world.open(old)) == CONTENT


def test_a_delete_that_only_a_damaged_row_knew_of_is_reported_as_lost(world):
    world.filled(CONTENT | {"gone": "Just deleted."})
    store = world.open()
    world.put(store, {}, remove=["gone"])
    with store._sessions.locked() as session, session.touching_ledger():
        session.ledger.fold_log()
    killed = world.image()
    flip(killed / LEDGER, b"Just deleted.")

    world.open(killed)

    assert notice(world).kind == "store_lost" and "1 of the latest deletes" in notice(world).message


def test_an_older_pickle_beside_a_damaged_index_revives_nothing_that_was_purged(world):
    world.filled(CONTENT)
    old, store = world.image(), world.open()
    store.purge(["id0"])
    store.close()
    shutil.copy(old / "index.pkl", world.path / "index.pkl")
    HARMS["cut"](world.path / "index.faiss")

    assert world.verified(world.open()) == facts(39, start=1)


@pytest.mark.parametrize("large", [False, True])
def test_an_altered_row_of_the_history_is_repaired_and_blocks_nothing(world, large, monkeypatch):
    world.filled(CONTENT | {"gone": "Deleted long ago."})
    store = world.open()
    world.put(store, {}, remove=["gone"])
    store.close()
    flip(world.path / LEDGER, b"Deleted long ago.")
    if large:
        monkeypatch.setattr("helpers.store.repair.recovery.THOROUGH_BELOW_BYTES", 0)

    store = world.open()
    if large:
        with pytest.raises(Damaged, match="repaired at its next use"):
            store.history()

    assert [change.cause for change in store.history()] == ["recovery"]
    assert world.verified(store) == CONTENT and "the history of changes" in notice(world).message


@pytest.mark.parametrize("name", ["index.faiss", "index.pkl", "index.faiss.sha256"])
def test_one_stale_file_neither_revives_nor_misplaces_a_memory(world, name):
    world.filled(CONTENT)
    old, store = world.image(), world.open()
    world.put(store, {"new": "Newer."}, remove=["id0"])
    expected = texts(store)
    store.close()
    shutil.copy(old / name, world.path / name)

    assert world.verified(world.open()) == world.stock().verified() == expected
    assert world.quarantined()


def test_a_pickle_that_is_altered_but_parses_loses_to_the_ledger(world):
    world.filled(CONTENT)
    flip(world.path / "index.pkl", b"number 7.")

    assert world.verified(world.open()) == CONTENT
    assert "index.pkl differs" in notice(world).message


@pytest.mark.parametrize("harm", HARMS)
def test_the_checkpoint_rebuilds_the_ledger(world, harm):
    world.filled(CONTENT)
    flip(world.path / LEDGER, b"number 7.") if harm == "flipped" else HARMS[harm](world.path / LEDGER)

    assert world.verified(world.open()) == CONTENT
    assert len(world.embedders.texts_sent(OLD)) <= 8
    assert "Not recovered: the history" in notice(world).message


def test_no_flipped_bit_in_the_ledger_changes_a_memory(world):
    world.filled(facts(12))
    data, rng = (world.path / LEDGER).read_bytes(), random.Random(1)
    used = [at for at, byte in enumerate(data) if byte]
    for at in [*range(16, 100, 3), 18, 63, *rng.sample(used, 60)]:
        path = world.image()
        (path / LEDGER).write_bytes(data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :])
        store = world.open(path)
        assert world.verified(store) == facts(12), at
        world.put(store, facts(1, start=12))
        store.close()


def test_a_damaged_ledger_still_gives_up_changes_that_no_checkpoint_had(world):
    world.filled(CONTENT)
    store = world.open()
    world.put(store, {"new": "Only in the ledger.", "id1": "Edited."}, remove=["id0"])
    store._sessions.session.ledger.fold_log()
    path = world.image()
    flip(path / LEDGER, b"number 7.")

    assert world.verified(world.open(path)) == texts(store)


def test_a_checksummed_row_of_a_damaged_ledger_beats_an_altered_pickle(world):
    world.filled(CONTENT)
    flip(world.path / "index.pkl", b"number 1.")
    flip(world.path / LEDGER, b"number 2.")

    assert world.verified(world.open()) == CONTENT


def test_a_damaged_ledger_and_a_lost_pair_give_what_is_readable_and_name_the_rest(world):
    world.filled(CONTENT)
    flip(world.path / LEDGER, b"number 7.")
    for name in STOCK_FILES:
        (world.path / name).unlink()

    assert world.verified(world.open()).keys() == CONTENT.keys() - {"id7"}
    assert "1 memories" in notice(world).message and notice(world).severity == "error"


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_log_is_reported(world, harm):
    world.filled(CONTENT)
    store = world.open()
    for key, text in facts(4, start=40).items():
        world.put(store, {key: text})
    path = world.image()
    HARMS[harm](path / ".hardening/ledger.db-wal")

    assert CONTENT.items() <= world.verified(world.open(path)).items() < facts(44).items()
    assert "log is damaged or missing" in notice(world).message


def test_a_stale_ledger_catches_up_from_the_checkpoint(world):
    world.filled(facts(3))
    old = world.image()
    world.filled(facts(5))
    shutil.copy(old / LEDGER, world.path / LEDGER)

    assert world.verified(world.open()) == facts(5)


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("name", ["index.faiss", "index.faiss.sha256", "embedding.json"])
def test_a_store_that_stock_would_wipe_or_refuse_is_adopted_whole(world, name, harm):
    world.stock().put(CONTENT)
    HARMS[harm](world.path / name)
    pickled = (world.path / "index.pkl").read_bytes()

    store = world.open()

    assert world.stock(world.image()).verified() == world.verified(store) == CONTENT
    another_model = (name, harm) == ("embedding.json", "flipped")
    if name == "index.faiss" or not (harm == "missing" or another_model):
        assert (world.quarantined()[0] / "index.pkl").read_bytes() == pickled
    if name != "index.faiss" and not another_model:
        assert len(world.embedders.texts_sent(OLD)) <= 8, "the vectors survived"


def test_a_cut_pickle_gives_up_the_memories_before_the_cut(world):
    world.stock().put(CONTENT)
    HARMS["cut"](world.path / "index.pkl")

    found = world.verified(world.open())

    assert found.items() < CONTENT.items() and len(found) > 15
    assert f"rebuilt with {len(found)} memories" in notice(world).message
    assert "Not recovered" in notice(world).message


@pytest.mark.parametrize("harm", ["emptied", "zeroed", "missing"])
def test_with_no_text_left_the_remains_are_kept_and_the_notice_is_loud(world, harm):
    world.stock().put(CONTENT)
    HARMS[harm](world.path / "index.pkl")
    index = (world.path / "index.faiss").read_bytes()

    store = world.open()
    world.put(store, facts(1))

    assert world.verified(store) == facts(1)
    assert (world.quarantined()[0] / "index.faiss").read_bytes() == index
    assert notice(world).severity == "error" and not notice(world).passing
    assert "starts empty" in notice(world).message
    assert world.events.of(Noted)[-1].fields["default"]["rebuild_success"] is False


def test_no_flipped_bit_in_a_pickle_stops_the_adoption(world):
    world.stock().put(facts(5))
    size = (world.path / "index.pkl").stat().st_size
    for at in random.Random(2).sample(range(size), 50):
        path = world.image()
        flip(path / "index.pkl", at / size)
        store = world.open(path)
        found = world.verified(store)
        store.close()
        assert world.stock(path).verified() == found


def test_a_map_entry_without_a_document_is_dropped(world):
    stock = world.stock().put(CONTENT)
    del stock.db.docstore._dict["id3"]
    stock.save()

    assert world.verified(world.open()).keys() == CONTENT.keys() - {"id3"}
    assert len(world.stock().verified()) == 39


@pytest.mark.parametrize("added", [0, 1], ids=["after a delete", "after a delete and an add"])
def test_an_older_pickle_beside_a_newer_index_is_embedded_again(world, added):
    stock = world.stock().put(CONTENT)
    old = world.image()
    stock.put(facts(added, start=40), remove=["id20"])
    shutil.copy(old / "index.pkl", world.path / "index.pkl")

    assert world.verified(world.open()) == CONTENT


def test_vectors_stored_under_another_models_name_are_embedded_again(world):
    label = (world.stock().path / "embedding.json").read_bytes()
    world.stock(model=NEW).put(CONTENT)
    (world.path / "embedding.json").write_bytes(label)

    assert world.verified(world.open()) == CONTENT


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_foreign_class_in_a_pickle_is_not_run_and_costs_no_text(world):
    world.stock().put(facts(2), note=MakesFolder(world.root / "made"))

    assert world.verified(world.open()) == facts(2)
    assert not (world.root / "made").exists()
    assert "not allowed" in notice(world).message
    assert b"mkdir" not in (world.path / "index.pkl").read_bytes()


def test_numpy_scores_in_an_old_pickle_become_plain_numbers(world):
    world.stock().put(facts(1), score=np.float32(0.25), count=np.int64(3))
    assert b"numpy" in pickle.dumps(np.float32(0.25))

    metadata = world.open().get(["id0"])[0].metadata

    assert (metadata["score"], metadata["count"]) == (0.25, 3)
    assert not world.quarantined()


def test_an_embedders_fault_quarantines_nothing(world):
    world.stock().put(CONTENT)
    world.embedders.down.add(OLD)

    store = world.open()
    world.drain(store)

    assert world.embedders.requests and not world.quarantined()
    assert world.find(store, "Fact number 3.")[0].record.id == "id3"


def test_with_auto_recovery_off_a_damaged_store_is_refused_and_left_alone(world):
    world.stock().put(CONTENT)
    flip(world.path / "index.faiss")
    before = [(world.path / name).read_bytes() for name in STOCK_FILES]
    world.configure(auto_recover=False)

    with pytest.raises(NeedsRepair, match="auto_recover_enabled"):
        world.open()

    assert [(world.path / name).read_bytes() for name in STOCK_FILES] == before
    assert (world.quarantined()[0] / "index.pkl").read_bytes() == before[1]
    world.configure(auto_recover=True)
    assert world.verified(world.open()) == CONTENT


def test_nothing_is_rebuilt_when_the_quarantine_cannot_be_written(world):
    world.stock().put(CONTENT)
    HARMS["cut"](world.path / "index.pkl")
    found = (world.path / "index.pkl").read_bytes()
    (world.root / "file").touch()
    world.configure(quarantine_dir=world.root / "file/quarantine")

    store = world.open()
    store.close()

    assert (world.path / "index.pkl").read_bytes() == found
    assert world.is_open("store_read_only")


def test_a_sound_ledger_on_a_flaky_disk_is_not_rebuilt(world, monkeypatch):
    world.filled(CONTENT)
    with monkeypatch.context() as disk:
        make_disk_flaky(disk, "helpers.store.ledger.database.Ledger.open")
        store = world.open()
        with pytest.raises(DiskFault):
            store.commit(remove=list(CONTENT))
        store.close()

    assert world.verified(world.open()) == CONTENT
    assert not world.quarantined() and not world.problems("store_repaired")
