import gc
import shutil
import threading
import weakref

import pytest

from helpers.store.errors import StoreRetired
from helpers.store.faiss_files import checkpoint
from helpers.store.folder import TRANSIENT_FILES, Folder
from helpers.store.maintenance.archiver import Archiver
from helpers.store.maintenance.health_check import HealthCheck
from helpers.store.maintenance.loaded_stores import Maintenance
from helpers.store.stores import Stores
from tests.unit.fakes import settings
from tests.unit.store.world import DAY, HARMS, OLD, facts, record, texts

LIMITS = settings(faiss_health_min_size_bytes=100, faiss_health_max_age_days=36_500)


class Farm:
    def __init__(self, world):
        self.world, self.top = world, world.path.parent
        self.stores = Stores(world.env, lambda: {path.name: path for path in sorted(self.top.glob("*"))})
        self.settings = settings(index_gc_interval_sec=300, index_gc_idle_min=30, index_gc_max_entries=16)
        self.maintenance = Maintenance(self.stores, lambda store: True)
        self.health_check = HealthCheck(self.stores)
        self.archiver = Archiver(self.stores, lambda store: True)

    def open(self, name="default", content=None):
        store = self.stores.get(name, self.top / name)
        store.open(OLD, self.world.embedders)
        self.world.put(store, content or {})
        return store

    def after(self, *pauses):
        for seconds in pauses:
            self.world.clock.now += seconds
            self.maintenance.step(self.settings)

    def loaded(self):
        return sorted(store.name for store in self.stores.loaded())

    def on_stock(self, name="default"):
        return self.world.stock(self.world.image(self.top / name)).verified()


@pytest.fixture
def farm(world):
    made = Farm(world)
    yield made
    for store in made.stores.loaded():
        store.close()


def test_a_directory_has_one_owner_under_any_name(farm):
    store = farm.open()
    (farm.top / "link").symlink_to(farm.top / "default")

    assert farm.open("link") is farm.open("./default/") is store


def test_a_checkpoint_follows_within_seconds_even_under_constant_writes(farm):
    store = farm.open(content=facts(1))
    farm.after(0)
    assert farm.on_stock() == {}

    for number in (1, 2):
        farm.world.put(store, facts(1, start=number))
        farm.after(0)

    assert farm.on_stock() == facts(3)


def test_slow_checkpoints_take_at_most_a_tenth_of_the_time(farm, world, monkeypatch):
    store, write, spent = farm.open(), checkpoint.write, []

    def slowly(session):
        write(session)
        world.clock.now += 3
        spent.append(3)

    monkeypatch.setattr(checkpoint, "write", slowly)
    start = world.clock.now
    for number in range(120):
        world.put(store, facts(1, start=number))
        farm.after(0)

    assert len(spent) > 3 and sum(spent[1:]) <= (world.clock.now - start) / 10


def test_a_failing_checkpoint_is_reported_retried_and_keeps_the_store_loaded(farm, world, monkeypatch):
    def full(path, chunks):
        raise OSError(28, "No space left on device")

    farm.open(content=facts(2))
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "write_synced", full)
        farm.after(0, 2, 3600)
    assert "No space left" in world.problems("store_checkpoint")[0].message and farm.loaded()

    farm.after(30)

    assert farm.on_stock() == facts(2) and not world.is_open("store_checkpoint")


def test_outside_changes_are_taken_in_once_the_files_rest(farm, world):
    store = farm.open(content=facts(2))
    store.checkpoint()
    theirs = world.image()
    world.stock(theirs).put(facts(3))

    for name in ("index.faiss", "index.pkl", "index.faiss.sha256"):
        shutil.copy(theirs / name, world.path / name)
        farm.after(0.6)
    farm.after(1)

    assert texts(store) == facts(3) and not world.quarantined()


def test_an_idle_store_is_checkpointed_and_freed_and_an_old_handle_still_works(farm, world):
    store = farm.open(content=facts(2))
    index = weakref.ref(store._sessions.session.index)
    gc.disable()
    try:
        farm.after(1799)
        assert farm.loaded()
        farm.after(300)
        assert not farm.loaded() and index() is None
    finally:
        gc.enable()
    assert farm.on_stock() == facts(2)

    world.put(farm.open(), {"newer": "Newer."}, remove=["id0"])
    world.put(store, {"older": "Through the old handle."})

    assert sorted(world.verified(store)) == ["id1", "newer", "older"]


def test_past_the_count_the_least_recently_used_go_but_not_work_in_progress(farm):
    farm.settings = settings(index_gc_interval_sec=300, index_gc_idle_min=30, index_gc_max_entries=3)
    held, embedding, *_ = (farm.open(name, facts(1)) for name in "abcde")
    used = embedding._sessions.last_used
    embedding.commit([record("w", "Waits for its vector.")])
    embedding._sessions.last_used = used

    with held.in_use():
        farm.after(1)

    assert farm.loaded() == ["a", "b", "e"]


def test_deleted_memories_do_not_stay_in_ram(farm, world):
    store = farm.open(content=facts(1200))
    world.put(store, {}, remove=facts(1190))

    farm.after(0)

    assert len(store._sessions.session.index.texts) == 10
    assert world.verified(store) == facts(10, start=1190)


def test_history_expires_in_the_background(farm, world):
    farm.settings = settings(index_gc_enabled=False)
    store = farm.open(content=facts(2))
    world.put(store, {}, remove=["id0"])

    farm.after(0, 2, 31 * DAY)

    assert [record.id for record, _ in store.everything_held()] == ["id1"]


def killed_before_its_checkpoint(world, name):
    store = world.open(world.root / f"live-{name}")
    world.put(store, facts(3))
    shutil.copytree(store.path, world.path.parent / name)


def test_switching_off_leaves_stock_every_memory_of_every_store(farm, world):
    world.stock(farm.top / "archived").put(facts(3))
    farm.archiver.run(0)
    loaded = farm.open("loaded", facts(3))
    killed_before_its_checkpoint(world, "killed")
    world.stock(farm.top / "damaged").put(facts(3))
    HARMS["cut"](farm.top / "damaged/index.faiss")
    world.stock(farm.top / "untouched").put(facts(3))

    farm.stores.hand_back()

    for name in ("archived", "loaded", "killed", "damaged", "untouched"):
        assert farm.on_stock(name) == facts(3), name
    assert not (farm.top / "untouched/.hardening").exists()
    with pytest.raises(StoreRetired):
        loaded.commit(remove=["id0"])


@pytest.mark.parametrize("loaded", [False, True])
def test_a_switch_off_mends_the_knowledge_list_without_which_stock_cannot_load(farm, world, loaded):
    store = farm.open(content=facts(3))
    if not loaded:
        store.close()
    (world.path / "knowledge_import.json").write_bytes(b"")  # As the host leaves it on a full disk.

    farm.stores.hand_back()

    assert (world.path / "knowledge_import.json").read_text() == "{}"
    assert farm.on_stock() == facts(3)


def test_a_backup_copies_a_consistent_store_while_writes_go_on(farm, world):
    store = farm.open(content=facts(3))
    backup = world.root / "backup"

    with farm.stores.for_backup():
        before = (world.path / ".hardening/ledger.db").read_bytes()
        for start in range(3, 303, 50):
            world.put(store, {key: text * 3000 for key, text in facts(50, start).items()})
            farm.after(5)
        shutil.copytree(world.path, backup, ignore=shutil.ignore_patterns(*TRANSIENT_FILES))

    assert (backup / ".hardening/ledger.db").read_bytes() == before
    assert world.stock(world.image(backup)).verified() == world.verified(world.open(backup)) == facts(3)
    assert len(store) == 303 and not world.quarantined()


def test_a_restore_of_a_backup_that_has_no_checksum_is_respected(farm, world):
    backup = world.stock(world.root / "backup").put(facts(2)).path
    (backup / "index.faiss.sha256").unlink()
    store = farm.open(content=facts(5))

    with farm.stores.for_restore():
        shutil.copytree(backup, world.path, dirs_exist_ok=True)

    assert texts(store) == facts(2) and not world.quarantined()


@pytest.mark.parametrize(
    ("name", "harm", "says"),
    [
        ("index.faiss", "flipped", "does not match its checksum"),
        ("index.faiss", "missing", "index.faiss is missing"),
        ("index.pkl", "cut", "index.pkl"),
        ("index.pkl", "flipped", "index.pkl differs"),
        ("embedding.json", "cut", "embedding.json cannot be read"),
        (".hardening/ledger.db", "zeroed", "ledger is damaged"),
    ],
)
def test_health_names_damage_without_loading_or_changing_a_store(farm, world, name, harm, says):
    world.filled(facts(5))
    world.stock(farm.top / "sound").put(facts(5))
    HARMS[harm](world.path / name)
    before = {path: path.read_bytes() for path in farm.top.rglob("*") if path.is_file()}

    farm.health_check.run(LIMITS)

    damaged, sound = farm.health_check.report["results"]
    assert says in damaged["warning"] and (sound["warning"], sound["hash_ok"]) == (None, True)
    assert not farm.loaded()
    assert {path: path.read_bytes() for path in farm.top.rglob("*") if path.is_file()} == before


def test_health_notes_small_and_stale_stores(farm, world):
    world.stock(farm.top / "empty")
    world.stock(farm.top / "old").put(facts(5))

    farm.health_check.run(settings(faiss_health_min_size_bytes=100, faiss_health_max_age_days=0))

    empty, old = farm.health_check.report["results"]
    assert "may be empty" in empty["warning"] and "nothing was saved" in old["warning"]


def test_a_checkpoint_that_a_kill_left_behind_is_caught_up_unasked(farm, world):
    killed_before_its_checkpoint(world, "killed")

    farm.health_check.run(settings(faiss_health_enabled=False))

    assert farm.on_stock("killed") == facts(3) and not farm.loaded()


def test_a_store_that_a_chat_opens_while_it_is_being_caught_up_stays_loaded(farm, world, monkeypatch):
    killed_before_its_checkpoint(world, "killed")
    write = checkpoint.write

    def write_while_a_chat_opens_it(session):
        world.clock.now += 1
        farm.open("killed")
        write(session)

    monkeypatch.setattr(checkpoint, "write", write_while_a_chat_opens_it)
    farm.health_check.run(settings(faiss_health_enabled=False))

    assert farm.loaded() == ["killed"]


def archived(farm):
    farm.open(content=facts(3)).close()
    (farm.world.path / "behaviour.md").write_text("Be brief.")
    farm.world.clock.now += 91 * DAY
    farm.open("recent", facts(1)).close()
    farm.archiver.run(90)
    return list(farm.world.policy.archive_dir.iterdir())


def test_an_unused_store_is_really_moved_and_comes_back_with_its_history(farm, world):
    (copy,) = archived(farm)

    assert sorted(path.name for path in world.path.iterdir()) == [".hardening", "behaviour.md"]
    assert not (world.path / ".hardening/ledger.db").exists()
    assert world.stock(world.image(copy)).verified() == facts(3)

    store = farm.open()
    assert world.verified(store) == facts(3) and len(store.history()) == 2
    assert not copy.exists() and not world.quarantined()


def test_a_store_that_is_only_read_is_not_unused(farm, world):
    farm.open(content=facts(1)).close()
    world.clock.now += 89 * DAY
    farm.open().close()
    world.clock.now += 89 * DAY

    farm.archiver.run(90)

    assert (world.path / "index.pkl").exists()


def test_opening_a_copy_of_an_archived_store_leaves_the_original_its_archive(farm, world):
    archived(farm)
    shutil.copytree(world.path, farm.top / "copy")

    assert texts(farm.open("copy")) == texts(farm.open()) == facts(3)


def test_a_restored_backup_of_an_archived_store_replaces_the_live_one(farm, world):
    archived(farm)
    backup = world.image(world.root / "usr")
    store = farm.open(content=facts(5))

    with farm.stores.for_restore():
        shutil.copytree(backup, world.root / "usr", dirs_exist_ok=True)

    assert texts(store) == facts(3) and texts(world.open(world.quarantined()[0])) == facts(5)


def test_a_new_store_under_a_deleted_ones_name_inherits_nothing(farm, world):
    archived(farm)

    shutil.rmtree(world.path)

    assert not len(farm.open())


def test_an_archive_is_offered_back_when_stock_has_started_over(farm, world):
    archived(farm)
    world.stock().put({"later": "Later."})

    store = farm.open()
    store.answer_mass_loss(restore=True)

    assert world.verified(store) == facts(3) | {"later": "Later."}


def test_a_missing_archive_is_reported(farm, world):
    (copy,) = archived(farm)
    shutil.rmtree(copy)

    assert not len(farm.open())
    assert "its archive is no longer in" in world.problems("store_lost")[0].message


def test_a_load_does_not_wait_for_the_health_check_to_hash_the_store(farm, monkeypatch):
    store, hash_files, loads = farm.open(content=facts(3)), Folder.fingerprints, []
    store.close()

    def hash_during_a_load(folder):
        monkeypatch.setattr(Folder, "fingerprints", hash_files)
        loading = threading.Thread(target=store.open, daemon=True)
        loading.start()
        loading.join(20)
        loads.append(store._sessions.session)
        return hash_files(folder)

    monkeypatch.setattr(Folder, "fingerprints", hash_during_a_load)
    farm.health_check.run(LIMITS)

    assert loads[0] and farm.health_check.health["default"].hash_ok
