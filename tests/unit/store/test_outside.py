import shutil

import pytest

from tests.unit.store.world import HARMS, NEW, facts, flip, texts

LEDGER = ".hardening/ledger.db"


def test_what_stock_wrote_while_we_were_off_is_one_undoable_change(world):
    world.filled(facts(4))
    theirs = world.stock().put({"new": "New.", "id1": "Edited."}, remove=["id0"]).verified()

    store = world.open()

    assert not store.waiting and world.verified(store) == theirs
    change = store.history()[0]
    assert (change.cause, change.added_count, change.removed_count) == ("outside", 2, 2)
    store.undo(change.id)
    assert world.verified(store) == facts(4)
    assert not world.quarantined()


def test_ledger_writes_that_no_checkpoint_had_outlive_a_run_of_stock(world):
    world.filled(facts(3))
    world.put(world.open(), {"ours": "Ours.", "id1": "Edited by us."}, remove=["id0"])
    path = world.image()
    world.stock(path).put({"theirs": "Theirs."}, remove=["id2"])

    assert world.verified(world.open(path)) == {"ours": "Ours.", "id1": "Edited by us.", "theirs": "Theirs."}


def test_stock_saving_the_same_memories_again_is_no_change(world):
    world.filled(facts(3))
    world.stock().save()

    assert len(world.open().history()) == 2
    assert not world.quarantined()


def test_a_reindex_by_stock_is_taken_over_without_embedding_everything(world):
    world.filled(facts(30))
    world.stock(model=NEW)

    assert world.verified(world.open(model=NEW)) == facts(30)
    assert len(world.embedders.texts_sent(NEW)) <= 8 and not world.quarantined()


def test_memories_that_stock_added_before_it_damaged_its_files_are_kept(world):
    world.filled(facts(3))
    world.stock().put({"theirs": "Theirs."})
    HARMS["cut"](world.path / "index.faiss")

    assert world.verified(world.open()) == facts(3) | {"theirs": "Theirs."}


def test_stocks_edits_and_deletes_stand_when_only_its_checksum_is_bad(world):
    world.filled(facts(4))
    theirs = world.stock().put({"id1": "Edited."}, remove=["id0"]).verified()
    (world.path / "index.faiss.sha256").write_text("0" * 64)

    assert world.verified(world.open()) == theirs


def test_a_cut_pickle_of_stocks_is_not_reported_as_a_full_recovery(world):
    world.filled(facts(30))
    world.stock().put(facts(40))
    HARMS["cut"](world.path / "index.pkl")

    assert texts(world.open()) == facts(30)
    assert "while the plugin was off" in world.problems("store_lost")[0].message


def test_stocks_later_edit_of_a_memory_that_we_had_edited_wins(world):
    world.filled(facts(2))
    world.put(world.open(), {"id1": "Ours."})
    world.stock(path := world.image()).put({"id1": "Theirs, later."})

    assert texts(world.open(path))["id1"] == "Theirs, later."


def test_stocks_deletes_stand_when_the_ledger_is_damaged(world):
    world.filled(facts(5))
    theirs = world.stock().put({}, remove=["id0"]).verified()
    flip(world.path / LEDGER, b"number 2.")

    assert world.verified(world.open()) == theirs


def test_two_wipes_are_both_restored(world):
    wiped(world).close()
    (world.path / "index.faiss").unlink()
    world.stock()
    store = world.open()

    store.answer_mass_loss(restore=True)

    assert texts(store) == facts(20) | {"later": "After the wipe."}


def wiped(world):
    world.filled(facts(20))
    (world.path / "index.faiss.sha256").write_text("")
    assert world.stock().put({"later": "After the wipe."}).verified() == {"later": "After the wipe."}
    return world.open()


def test_a_wipe_by_stock_is_respected_and_offered_back_until_the_user_answers(world):
    store = wiped(world)
    assert texts(store) == {"later": "After the wipe."}
    store.close()
    world.events.seen.clear()

    store.open()
    assert "20 memories vanished" in world.problems("store_mass_loss")[0].message
    store.answer_mass_loss(restore=True)

    assert not store.waiting and world.verified(store) == facts(20) | {"later": "After the wipe."}
    assert not world.is_open("store_mass_loss")


def test_a_dismissed_mass_loss_stays_dismissed(world):
    store = wiped(world)
    store.answer_mass_loss(restore=False)
    store.close()

    assert len(store) == 1 and not world.is_open("store_mass_loss")


def test_files_restored_under_a_loaded_store_are_not_overwritten_by_its_checkpoint(world):
    backup = world.root / "backup"
    world.stock(backup).put(facts(3))
    world.filled(facts(6))
    store = world.open()

    shutil.copytree(backup, world.path, dirs_exist_ok=True)
    world.put(store, {"after": "Saved after the restore."})
    store.close()

    assert (
        world.stock().verified()
        == world.verified(world.open())
        == facts(3) | {"after": "Saved after the restore."}
    )


def test_a_whole_folder_copied_over_a_loaded_store_wins(world):
    world.filled(facts(3))
    backup, store = world.image(), world.open()
    world.put(store, facts(300))
    store.checkpoint()

    shutil.copytree(backup, world.path, dirs_exist_ok=True)
    world.put(store, {"after": "After."})

    assert world.verified(store) == facts(3) | {"after": "After."}
    assert not world.quarantined()


def test_a_removed_folder_stays_removed(world):
    store = world.open()
    world.put(store, facts(3))

    shutil.rmtree(world.path)
    store.close()

    assert not world.path.exists()


def test_a_write_after_the_folder_was_removed_starts_a_new_store(world):
    store = world.open()
    world.put(store, facts(3))

    shutil.rmtree(world.path)
    world.put(store, {"new": "New."})

    assert world.verified(world.open(world.image())) == {"new": "New."}


def test_a_folder_moved_while_loaded_takes_every_write_with_it(world):
    store = world.open()
    world.put(store, facts(3))

    moved = world.path.rename(world.root / "moved")
    world.put(store, {"new": "New."})

    assert texts(store) == {"new": "New."}
    assert world.verified(world.open(moved)) == facts(3)


def test_a_copied_folder_is_a_store_of_its_own(world):
    world.filled(facts(2))
    original, copy = world.open(), world.open(world.image())

    world.put(copy, {}, remove=["id0"])

    assert (len(original), len(copy)) == (2, 1)


@pytest.mark.parametrize("pair_too", [False, True])
@pytest.mark.parametrize("harm", [*HARMS, "touched"])
@pytest.mark.parametrize("name", [LEDGER, f"{LEDGER}-wal"])
def test_damage_to_a_loaded_ledger_loses_nothing(world, name, harm, pair_too):
    world.filled(facts(5))
    store = world.open()
    world.put(store, facts(1, start=5), remove=["id0"])
    expected = texts(store) | {"after": "After."}

    HARMS.get(harm, lambda path: path.touch())(world.path / name)
    if pair_too:
        HARMS["cut"](world.path / "index.pkl")
        flip(world.path / "index.faiss")
    world.put(store, {"after": "After."})

    assert world.verified(store) == world.verified(world.open(world.image())) == expected
