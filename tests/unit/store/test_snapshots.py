import errno
import os
import random
import shutil
from contextlib import closing, nullcontext
from hashlib import sha256
from types import SimpleNamespace

import pytest

from helpers.core.settings import resolve
from helpers.core.sqlite import connect
from helpers.store.backup import copying, restore, schedule
from helpers.store.backup.take import take
from helpers.store.errors import StoreError
from helpers.store.folder import Folder
from helpers.store.listing import store_paths
from helpers.store.repair import archive
from helpers.store.snapshots import checks, destination, retention
from helpers.store.snapshots.destination import Destination, size_of
from helpers.store.snapshots.manifest import LedgerCopy, Manifest, StoreCopy
from helpers.store.stores import Stores
from tests.unit.store.world import DAY, HARMS, NEW, OLD, facts, flip, record, texts

HOUR = 3600


def snapshot(world, folder=None, limit=2**30, **options):
    world.clock.now += 1
    usr = world.root / "usr"
    stores = store_paths(usr / "memory", usr / "projects")
    taken = take(folder or world.root / "volume", stores, usr / "outbox", world.env, limit, **options)
    world.clock.now += 1
    return taken


def restored(world, store, *, preview=False, path=None):
    source = restore.choose(path or world.root / "volume")
    [outcome] = restore.restore(
        source, None, world.root / "usr", lambda _: nullcontext(store), preview=preview
    )
    return outcome


def ledger_file(world, taken):
    return Destination(world.root / "volume").path_of(taken.manifest.stores["default"].ledger)


def test_a_lost_store_comes_back_with_its_vectors_and_history(world):
    store = world.open()
    world.put(store, facts(5))
    deletion = world.put(store, {}, ["id0"]).id
    before = store.history()
    snapshot(world)
    store.close()
    shutil.rmtree(world.root / "usr")
    store = world.open()
    world.put(store, {"new": "Saved after the loss."})
    world.embedders.requests.clear()

    assert restored(world, store, preview=True).restored_count == 4 and len(store) == 1
    outcome = restored(world, store)

    wanted = facts(4, start=1) | {"new": "Saved after the loss."}
    assert world.verified(store) == wanted and not world.embedders.requests
    assert store.history()[-len(before) :] == before
    assert restored(world, store).change is None
    image = world.open(world.image())
    assert texts(image) == wanted and image.history() == store.history()
    assert not world.problems("store_lost") + world.problems("store_repaired")
    store.undo(deletion)
    assert world.verified(store) == wanted | facts(1)
    store.undo(outcome.change)
    store.close()
    assert world.stock().verified() == facts(1) | {"new": "Saved after the loss."}


def test_history_comes_to_a_store_that_was_begun_while_the_old_one_still_worked(world):
    old, own = world.open(), world.root / "own"
    world.put(old, facts(1))
    world.clock.now += 10
    new = world.open(world.root / "new")
    world.put(new, {"new": "A first try."})
    take(own, {"default": new.path}, world.root / "outbox", world.env, 2**30, lambda _: True)
    world.clock.now += 10
    world.put(old, facts(1, start=1))
    before = old.history()
    snapshot(world)

    assert restored(world, new).history

    history = new.history()
    assert history[-len(before) :] == before and world.verified(new) == facts(2) | {"new": "A first try."}
    assert [change.at for change in history] == sorted((change.at for change in history), reverse=True)
    assert not (restored(world, new).history or restored(world, new, path=own).history)
    assert new.history() == history


def test_a_ledger_that_a_newer_host_has_left_behind_does_not_pass_for_the_store(world):
    world.filled(facts(2))
    (newer := world.path / "memory.sqlite3").write_text("The host's own.")
    os.utime(newer, (world.now() + 1, world.now() + 1))

    [error] = snapshot(world).manifest.errors
    assert "memory.sqlite3" in error
    world.open().close()  # Back on a host that the ledger serves.
    assert not snapshot(world).manifest.errors


def test_a_restore_over_a_live_store_loses_nothing_and_can_be_undone(world):
    store = world.open()
    world.put(store, facts(3))
    (world.path / "behaviour.md").write_text("then")
    snapshot(world)
    world.put(store, {"id1": "Edited.", "new": "Newer."}, ["id0"])
    (world.path / "behaviour.md").write_text("now")
    before = texts(store)

    outcome = restored(world, store)

    assert (outcome.restored_count, outcome.reverted_count, outcome.history) == (1, 1, False)
    assert world.verified(store) == facts(3) | {"new": "Newer."}
    assert [path.read_text() for path in sorted(world.path.glob("behaviour.md*"))] == ["then", "now"]
    store.undo(outcome.change)
    assert world.verified(store) == before


@pytest.mark.parametrize("own", [{}, {"new": "Under the new model."}])
def test_vectors_of_another_model_are_never_mixed_in(world, own):
    world.filled(facts(3))
    snapshot(world)
    shutil.rmtree(world.path)
    store = world.open(model=NEW)
    world.put(store, own)

    restored(world, store)

    assert world.verified(store) == facts(3) | own and store.vectors_model == NEW


@pytest.mark.parametrize("large_from", [0, 2**30])
def test_an_unchanged_store_is_not_copied_again_unless_its_copy_has_rotted(world, monkeypatch, large_from):
    monkeypatch.setattr(destination, "HASHED_WHOLE_BELOW_BYTES", large_from)
    store = world.open()
    world.put(store, facts(3))
    first = snapshot(world)
    inode = ledger_file(world, first).stat().st_ino
    store.close()

    second = snapshot(world)
    assert second.unchanged == ["default"] and ledger_file(world, second).stat().st_ino == inode

    flip(ledger_file(world, second))
    volume = Destination(world.root / "volume")
    assert checks.Verifier(volume).faults(second.manifest)
    assert "does not match its checksum" in restored(world, None).error
    assert not checks.Verifier(volume).faults(snapshot(world).manifest)


def test_the_checksum_of_a_large_file_stays_as_released(tmp_path):
    (path := tmp_path / "large").write_bytes(bytes(33 << 20))

    assert Destination(tmp_path).checksum(path) == sha256(bytes.fromhex("a738ea1c") * 33).hexdigest()


def test_a_store_is_copied_again_once_its_memories_have_their_vectors(world):
    store = world.open()
    store.commit([record("waiting", "It has no vector yet.")])
    world.put(store, facts(1))
    store.commit([record(key, text) for key, text in facts(3, start=1).items()])
    snapshot(world)
    world.drain(store)

    assert snapshot(world).unchanged == []


def test_a_snapshot_that_pauses_holds_up_no_write_and_is_of_one_moment(world, monkeypatch):
    monkeypatch.setattr(copying, "PAGES_BETWEEN_PAUSES", 1)
    store = world.open()
    world.put(store, facts(3))

    def write_meanwhile():
        assert len(store) < 100, "each write starts the copy anew"
        world.put(store, facts(1, start=len(store)))

    taken = snapshot(world, pause=write_meanwhile, is_loaded=lambda _: True)

    assert len(store) > 10 and taken.manifest.memories("default") == 3 and not taken.manifest.errors


def test_knowledge_does_not_hide_the_loss_of_all_other_memories(world):
    store = world.open()
    world.put(store, facts(40, start=2), knowledge_source=True)
    world.put(store, facts(2))
    snapshot(world)
    world.put(store, {}, list(facts(2)))

    assert [manifest.held_for for manifest in snapshot(world).kept] == [(), ("default",)]
    assert "Restore that one" in restore.choose(world.root / "volume").notes[0]


@pytest.mark.parametrize("state", ["stock", "stock since", "archived"])
def test_stores_without_a_current_ledger_are_copied_too(world, state):
    world.path.mkdir(parents=True)
    if state != "stock":
        world.filled(facts(3) if state == "archived" else facts(1))
    if state == "archived":
        archive.put_away(Folder("default", world.path), world.env)
    else:
        world.stock().put(facts(3))
    files = {path: path.read_bytes() for path in world.path.rglob("*") if path.is_file()}

    assert not snapshot(world).manifest.errors
    assert snapshot(world).unchanged == ["default"]

    assert files == {path: path.read_bytes() for path in world.path.rglob("*") if path.is_file()}
    shutil.rmtree(world.root / "usr")
    restored(world, store := world.open())
    assert world.verified(store) == facts(3)


def test_a_damaged_store_keeps_its_last_copy_and_costs_no_other_its_snapshot(world):
    world.filled(facts(3))
    world.put(other := world.open(world.path.with_name("other")), facts(1))
    first = snapshot(world).manifest
    for name in (".hardening/ledger.db", "index.pkl"):
        HARMS["zeroed"](world.path / name)
    world.put(other, facts(2))

    second = snapshot(world).manifest

    assert second.stores["default"] == first.stores["default"] and second.memories("other") == 2
    assert second.errors == ("Store 'default' was not copied: it is damaged, and needs a repair first.",)


def test_a_missing_volume_is_not_made_up_for(world, monkeypatch):
    world.filled(facts(1))
    volume = world.root / "volume"
    with pytest.raises(StoreError, match="does not exist"):
        snapshot(world, volume / "a0")
    monkeypatch.setattr(os.path, "ismount", lambda path: path == path.parent or path == volume)
    snapshot(world)
    monkeypatch.undo()
    volume.rename(world.root / "away")

    for _ in ("gone", "only its mount point"):
        with pytest.raises(StoreError, match="Mount its volume"):
            snapshot(world)
        volume.mkdir(exist_ok=True)
    assert not any(volume.iterdir())


@pytest.mark.parametrize("full", ["before", "meanwhile"])
def test_a_full_destination_keeps_what_it_has(world, monkeypatch, full):
    store = world.open()
    world.put(store, facts(1))
    snapshot(world)
    world.put(store, facts(2))
    files = sorted((world.root / "volume").rglob("*"))

    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched, pytest.raises(StoreError, match="free space"):
        if full == "before":
            patched.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=copying.RESERVE_BYTES))
        else:
            patched.setattr(Destination, "publish", refuse)
        snapshot(world)

    assert sorted((world.root / "volume").rglob("*")) == files
    world.put(store, facts(3))
    assert world.verified(store) == facts(3)


def test_a_lower_limit_makes_room_on_a_disk_that_snapshots_have_filled(world, monkeypatch):
    store = world.open()
    for count in (1, 2, 3):
        world.put(store, facts(count))
        snapshot(world)
    world.put(store, facts(4))

    def usage(data):
        return SimpleNamespace(free=2**40 * (len([*data.glob("?" * 64)]) < 3))

    monkeypatch.setattr(shutil, "disk_usage", usage)
    with pytest.raises(StoreError, match="backup_max_mb"):
        snapshot(world)
    assert snapshot(world, limit=1).manifest.memories("default") == 4


def lose_both(world, harm):
    for name in (".hardening/ledger.db", "index.pkl", "index.faiss"):
        HARMS[harm](world.path / name)


@pytest.mark.parametrize("harm", ["missing", "zeroed", "emptied"])
def test_recovery_falls_back_on_the_newest_snapshot_that_is_whole(world, harm):
    store = world.open()
    for count in (2, 3, 4):
        world.put(store, facts(count))
        taken = snapshot(world)
    store.close()
    flip(ledger_file(world, taken))
    lose_both(world, harm)

    store = world.open()

    assert world.verified(store) == facts(3)
    assert "snapshot-000002" in world.problems("store_lost")[0].message
    assert world.stock(world.image()).verified() == facts(3)
    assert len(store.history()) > 4


def test_a_store_that_was_deleted_on_purpose_stays_deleted(world):
    world.filled(facts(3))
    snapshot(world)
    shutil.rmtree(world.path)
    world.filled({"new": "Of a new store with the same name."})
    store = world.open()
    assert list(texts(store)) == ["new"]
    store.close()
    os.utime(world.path / ".hardening/.gitignore", (world.now(), world.now()))  # Made by the fake clock.

    lose_both(world, "zeroed")

    assert not texts(world.open())


def test_a_manifest_cannot_lead_out_of_usr(tmp_path):
    for name in ("../x", "/x", "a/../../x", "", "projects/../x", "a//b"):
        with pytest.raises(StoreError, match="not a store's name"):
            restore.place_of(name, tmp_path)


def rotated(counts, *, limit=2**40, hours=range(1000)):
    """What is left after a snapshot of each count. Each takes 100 bytes, and a second store takes 1,000."""
    kept = []
    for number, count in enumerate(counts, 1):
        sizes = {"a": (100, count), "b": (1000, 5)} if count is not None else {"b": (1000, 5)}
        stores = {
            name: StoreCopy(
                at=0, ledger=LedgerCopy(sha256=f"{number:063x}{name}", size=size, memories=held, changes=1)
            )
            for name, (size, held) in sizes.items()
        }
        kept = retention.plan(
            [Manifest(number=number, at=hours[number - 1] * HOUR, stores=stores), *kept], limit
        )
    return kept


def test_hourly_daily_and_weekly_ones_stay_within_number_and_size():
    kept = rotated([10] * 92, hours=[*range(0, 520, 10), *range(520, 560)])
    ages = [(kept[0].at - manifest.at) / HOUR for manifest in kept]

    assert ages[:24] == list(range(24)) and len(kept) <= 35
    assert len({manifest.at // DAY for manifest in kept if manifest.at > kept[0].at - 7 * DAY}) >= 7
    assert len({manifest.at // (7 * DAY) for manifest in kept}) == 4
    tight = rotated([10] * 50, limit=4500, hours=range(6, 301, 6))
    assert size_of(tight) <= 4500 and len(tight) == 4 and tight[0].at - tight[-1].at > 2 * DAY
    assert [manifest.number for manifest in rotated([10] * 5, limit=1)] == [5]


@pytest.mark.parametrize("limit", [1, 2**40])
@pytest.mark.parametrize("loss", [[0], [None], [700, 500, 300, 0], [10, 5000], [400, 400, 0]])
def test_the_last_snapshot_before_a_mass_delete_never_goes(loss, limit):
    kept = rotated([900, 1000, 990, *loss, *[loss[-1]] * 40], limit=limit, hours=range(24, 2400, 24))

    [held] = [manifest for manifest in kept if manifest.number == 3]
    assert held.held_for == ("a",) and list(held.stores) == ["a"]


def test_a_snapshot_cut_down_to_one_store_is_no_loss_in_another():
    kept = []
    for number in range(1, 100):
        counts = {"a": 100 if number < 3 else min(120, 4 * (number - 3))} | ({"b": 10} if number < 60 else {})
        stores = {
            name: StoreCopy(
                at=0, ledger=LedgerCopy(sha256=f"{number:063x}{name}", size=1, memories=count, changes=1)
            )
            for name, count in counts.items()
        }
        kept = retention.plan([Manifest(number=number, at=number * HOUR, stores=stores), *kept], 2**40)

    assert {each.number: each.held_for for each in kept if each.held_for} == {2: ("a",), 59: ("b",)}


def test_repeated_losses_hold_no_more_than_two_snapshots_of_a_store():
    counts = random.Random(1).choices([0, 10, 100, 1000], k=100)

    kept = rotated(counts, limit=1)

    assert len(kept) <= 4 and max(manifest.memories("a") for manifest in kept) == 1000


def scheduled(world, **saved):
    settings = resolve(saved)[0]
    world.configure(backup_dir=world.root / "volume")
    plan = schedule.Schedule(world.env, lambda: settings, lambda folder: snapshot(world, folder))
    plan.start()

    def wait(seconds):
        for _ in range(seconds // 60):
            world.clock.now += 60
            plan.watch()
            if plan.is_due():
                plan.step()
        return plan.stats()

    return wait


def test_the_schedule_reports_failed_and_overdue_snapshots_until_one_is_good(world):
    world.filled(facts(1))
    wait = scheduled(world)
    assert wait(60)["snapshots"] == 0
    good = wait(HOUR + 300)
    assert good["snapshots"] == 2 and good["verified_at"] and good["same_disk"]

    (world.root / "volume").rename(world.root / "away")
    failed = wait(HOUR)
    assert "Mount its volume" in failed["last_error"] and world.is_open("backup_failed")
    assert failed["last_good_at"] == good["last_good_at"] and not failed["overdue"]
    assert wait(2 * HOUR)["overdue"] and world.is_open("backup_overdue")

    (world.root / "away").rename(world.root / "volume")
    assert wait(420)["last_good_at"] > good["last_good_at"]
    assert not (world.is_open("backup_failed") or world.is_open("backup_overdue"))

    (world.root / "volume").rename(world.root / "away")
    assert wait(360)["last_error"]
    (world.root / "away").rename(world.root / "volume")
    assert not wait(360)["last_error"]


def test_a_schedule_that_is_off_takes_none_and_misses_none(world):
    world.filled(facts(1))

    assert not scheduled(world, backup_enabled=False)(3 * HOUR)["overdue"]
    assert not (world.root / "volume").exists()


def test_one_altered_memory_in_a_large_ledger_is_found_by_the_schedule(world, monkeypatch):
    monkeypatch.setattr(checks, "EVERY_MEMORY_BELOW_BYTES", 0)
    world.filled(facts(3))
    flip(world.path / ".hardening/ledger.db", b"Fact number 1")

    state = scheduled(world)(180)

    assert "would not restore" in state["last_error"] and state["last_good_at"] is None


def test_a_snapshot_under_way_leaves_no_log_beside_the_ledger_of_a_host_restore(world):
    world.filled(facts(3))
    saved = world.image()
    stores = Stores(world.env, lambda: {"default": world.path})
    (store := stores.get("default", world.path)).open(OLD, world.embedders)
    world.put(store, facts(200))

    with closing(connect(world.path / ".hardening/ledger.db", writable=False)) as copying_it:
        copying_it.executescript("BEGIN; SELECT * FROM state")
        world.put(store, facts(201))
        with stores.for_restore():
            shutil.copytree(saved, world.path, dirs_exist_ok=True)

    with closing(store):
        assert texts(store) == facts(3) and len(store.history()) == 2 and not world.quarantined()
