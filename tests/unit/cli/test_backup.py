import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from helpers.core.events import EventStream
from helpers.core.release import ROOT
from helpers.hindsight.banks import Target
from helpers.hindsight.database import Settled, open_database
from helpers.hindsight.outbox.queue import Item, Outbox
from helpers.store.environment import StorePolicy
from helpers.store.records import Record
from helpers.store.snapshots import places

PROJECT = "usr/projects/kiln/.a0proj"


def outbox_of(a0, add=None):
    with closing(open_database(a0.root / "usr/memory_hardening", EventStream())) as database:
        outbox, settled = Outbox(database, lambda: 1.0, lambda: 2**20), Settled(database, "bank")
        if add:
            outbox.add(Target("http://127.0.0.1:9", "bank"), [Item("turn", "chat", {"content": add})])
            settled.keep("server", "project", "bank")
        return [entry.item.document["content"] for entry in outbox.page(None, 0, 10)], settled.values


def test_everything_comes_back_into_an_empty_agent_zero(stocked, tmp_path):
    a0, volume = stocked, tmp_path / "volume"
    with a0.plugin_store() as store:
        store.commit([Record("cat", "Has a cat.")], ["oslo"])
    a0.save_as_stock(a0.root / PROJECT / "memory", kiln="Fires on Fridays.")
    a0.save_as_stock(a0.root / "odd", odd="Odd.")
    (a0.root / "odd").rename(a0.root / "usr/memory/odd \udcff name")
    files = [
        a0.write(f"{PROJECT}/project.json", "{}"),
        a0.write("usr/memory/default/behaviour.md", "Be brief."),
    ]
    queued, history = outbox_of(a0, add="A turn."), a0.json("history")["changes"]

    before = a0.files()
    a0.json("backup", "--to", volume, "--dry-run")
    assert a0.files() == before
    taken = a0.json("backup", "--to", volume)
    assert taken["stores"] == {"default": 2, "odd \udcff name": 1, "projects/kiln": 1}
    assert a0.json("backup", "--to", volume)["unchanged"] == list(taken["stores"])
    assert a0.run("backup", "--to", volume, "--verify").output.count("whole") == 2

    shutil.rmtree(a0.root / "usr")
    assert "Would restore" in a0.run("restore", "--from", volume, "--dry-run").output
    assert not (a0.root / "usr").exists()
    one = a0.json("restore", "--from", taken["snapshot"], "--store", "default")
    assert [store["store"] for store in one["stores"]] == ["default"] and not (a0.root / PROJECT).exists()
    a0.json("restore", "--from", volume)

    assert a0.read_as_stock() == {"tea": "Prefers tea.", "cat": "Has a cat."}
    assert a0.json("history")["changes"][-len(history) :] == history
    assert [path.read_text() for path in files] == ["{}", "Be brief."]
    assert a0.json("backup")["stores"] == taken["stores"]
    assert a0.json("restore", "--from", volume)["outbox_items"] == 0 and outbox_of(a0) == queued


def test_a_restore_after_a_loss_points_to_the_snapshot_before_it(stocked):
    first = stocked.json("backup")["snapshot"]
    shutil.rmtree(stocked.default)
    stocked.json("backup")

    done = stocked.json("restore", "--from", Path(first).parent)

    assert first in done["notices"][0] and not stocked.default.exists()


def test_damage_and_wrong_usage_are_told_and_change_nothing(stocked, tmp_path):
    volume = tmp_path / "volume"
    assert "no snapshot" in stocked.json("backup", "--verify", "--to", volume, code=1)["error"]
    assert "no snapshot" in stocked.json("restore", "--from", volume, code=1)["error"]
    assert "outside usr/memory" in stocked.json("backup", "--to", stocked.default, code=1)["error"]
    stocked.json("restore", "--from", volume, "--undo", "1", code=2)
    first, second = (Path(stocked.json("backup", "--to", volume)["snapshot"]) for _ in range(2))
    assert "Its stores: default" in stocked.json("restore", "--from", volume, "--store", "x", code=1)["error"]
    second.write_text(second.read_text()[:100])
    assert stocked.json("restore", "--from", volume, "--dry-run")["snapshot"] == str(first)
    [ledger] = volume.glob(f"*/{'?' * 64}")
    ledger.write_bytes(ledger.read_bytes()[:-100])
    shutil.rmtree(stocked.default)

    assert stocked.run("backup", "--verify", "--to", volume).output.count("DAMAGED") == 2
    assert "checksum" in stocked.json("restore", "--from", volume, code=1)["stores"][0]["error"]
    assert not stocked.default.exists()


def test_a_purge_reaches_the_snapshots_that_are_there_and_names_the_rest(a0, tmp_path):
    secret, here, away = "The door code is 4711", tmp_path / "here", tmp_path / "away"
    with a0.plugin_store() as store:
        store.commit([Record("door", secret), Record("note", f"Mind: {secret}!"), Record("tea", "Tea.")])
    outbox_of(a0, add=f"User: {secret}")
    for folder in (here, here, away):
        a0.json("backup", "--to", folder)
    away.rename(tmp_path / "unplugged")
    with a0.plugin_store() as store:
        store.purge(["note"])  # From the ledger alone, as when its history has expired.

    holders = a0.json("purge", "door", "--yes")["holders"]

    assert [(holder["kind"], holder["name"]) for holder in holders] == [
        ("unchecked", str(away)),
        ("unchecked", "Hindsight"),
    ]
    assert not any(secret.encode() in path.read_bytes() for path in here.glob("*/*"))
    a0.json("backup", "--verify", "--to", here)
    shutil.rmtree(a0.root / "usr")
    a0.json("restore", "--from", here)
    assert a0.read_as_stock() == {"tea": "Tea.", "note": "Mind: [purged]!"}
    assert outbox_of(a0)[0] == ["User: [purged]"]


def test_the_first_release_of_the_format_restores(a0):
    sample = ROOT / "tests/fixtures/1.1.0/snapshots"
    a0.write("usr/memory_hardening/backups.json", (sample / "backups.json").read_text())

    a0.json("backup", "--verify", "--to", sample / "volume")
    a0.json("restore", "--from", sample / "volume")

    assert a0.read_as_stock() == {"tea": "Prefers tea.", "cat": "Has a cat."}
    assert (a0.root / PROJECT / "memory/behaviour.md").read_text() == "Be brief."
    assert outbox_of(a0)[0] == ["A turn."]
    assert places.known(StorePolicy.under(a0.root))[0].path == Path("/backups")


def test_a_dry_run_of_a_repair_counts_on_the_snapshots_too(stocked):
    with stocked.plugin_store() as store:
        store.load()
    stocked.json("backup")
    for name in (".hardening/ledger.db", "index.pkl"):
        (stocked.default / name).write_bytes(b"")

    for options in (["--dry-run"], []):
        assert "2 memories, with the help of the snapshot" in stocked.run("repair", *options).output


def deliver(a0):
    with closing(open_database(a0.root / "usr/memory_hardening", EventStream())) as database, database:
        database.execute("DELETE FROM items")


@pytest.mark.parametrize("damaged", ["behaviour.md", "project.json", "outbox"])
def test_a_damaged_small_file_or_outbox_is_named_and_holds_up_nothing_else(stocked, tmp_path, damaged):
    a0, volume = stocked, tmp_path / "volume"
    a0.save_as_stock(a0.root / PROJECT / "memory", kiln="Fires on Fridays.")
    a0.write(f"{PROJECT}/project.json", "{}")
    a0.write(f"{PROJECT}/memory/behaviour.md", "Be brief.")
    outbox_of(a0, add="A turn.")
    manifest = json.loads(Path(a0.json("backup", "--to", volume)["snapshot"]).read_text())
    kiln = manifest["stores"]["projects/kiln"]
    files = {"behaviour.md": kiln["behaviour"], "project.json": kiln["project_header"]}
    file = (files | {"outbox": manifest["outbox"]})[damaged]
    (volume / "snapshot-data" / file["sha256"]).write_text("x")
    shutil.rmtree(a0.root / "usr")

    assert f"{damaged} " in a0.run("restore", "--from", volume, "--dry-run").output
    done = a0.json("restore", "--from", volume, code=1)

    [why] = done["skipped"]
    assert damaged in why and "checksum" in why
    assert [store["restored_count"] for store in done["stores"] if store["change"]] == [2, 1]
    assert set(done["stores"][1]["files"]) == set(files) - {damaged}
    assert done["outbox_items"] == len(outbox_of(a0)[0]) == (damaged != "outbox")


@pytest.mark.parametrize("own", [None, "A new turn."])
def test_a_new_outbox_gets_the_old_items_once_also_after_one_store_was_restored(stocked, tmp_path, own):
    a0, volume = stocked, tmp_path / "volume"
    for turn in ("One.", "Two."):
        outbox_of(a0, add=turn)
    a0.json("backup", "--to", volume)
    shutil.rmtree(a0.root / "usr")
    outbox_of(a0, add=own)
    a0.json("restore", "--from", volume, "--store", "default")

    assert a0.json("restore", "--from", volume)["outbox_items"] == 2
    assert outbox_of(a0)[0] == [*filter(None, [own]), "One.", "Two."]
    deliver(a0)
    assert "delivered or dropped since: 2." in a0.run("restore", "--from", volume).output
    assert outbox_of(a0)[0] == []


def test_a_purge_reaches_the_folder_that_a_new_agent_zero_was_restored_from(stocked, tmp_path):
    volume = tmp_path / "volume"
    stocked.json("backup", "--to", volume)
    shutil.rmtree(stocked.root / "usr")
    assert "set backup_dir" in stocked.run("restore", "--from", volume).output

    stocked.json("purge", "oslo", "--yes")

    assert not any(b"Lives in Oslo" in path.read_bytes() for path in volume.glob("*/*") if path.is_file())


def test_the_store_of_a_newer_host_passes_neither_for_saved_nor_for_restored(stocked, tmp_path):
    volume = tmp_path / "volume"
    stocked.json("backup", "--to", volume)
    shutil.rmtree(stocked.root / "usr")
    names = ("default", "nested/store")
    theirs, _ = (stocked.write(f"usr/memory/{name}/memory.sqlite3", "The host's own.") for name in names)

    for options in (["--dry-run"], []):
        errors = stocked.json("backup", *options, code=1)["errors"]
        assert ["its own Backup" in error for error in errors] == [True, True]
        [store] = stocked.json("restore", "--from", volume, *options, code=1)["stores"]
        assert "Move memory.sqlite3" in store["error"] and list(stocked.default.iterdir()) == [theirs]


def test_a_path_that_cannot_be_used_is_refused_in_words(stocked):
    file, nowhere = stocked.write("file", ""), "~no-such-user/x"

    for options in (["--dry-run"], []):
        assert "is a file" in stocked.json("backup", "--to", file, *options, code=1)["error"]
    for words in (["backup", "--to"], ["restore", "--from"], ["export"], ["list", "--a0"]):
        assert "leads nowhere" in stocked.json(*words, nowhere, code=2)["error"]
