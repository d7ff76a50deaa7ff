"""The outbox and the local server's database after the host's Restore."""

import shutil
from contextlib import closing
from pathlib import Path

from helpers.core.events import EventStream
from helpers.hindsight.banks import Target
from helpers.hindsight.database import FILE_NAME, Settled, open_database
from helpers.hindsight.local import postgres
from helpers.hindsight.local.home import Home
from helpers.hindsight.outbox import restore
from helpers.hindsight.outbox.queue import Item, Outbox

TARGET = Target("http://server", "bank", "", "")


def add(folder, text, **options):
    with closing(open_database(folder, EventStream())) as database:
        outbox = Outbox(database, lambda: 0, lambda: 2**20)
        outbox.add(TARGET, [Item("turn", "", {"content": text})], **options)
        Settled(database, "bank").keep("server", "name", text)


def reopened(folder):
    with closing(open_database(folder, EventStream())) as database:
        restore.take_back(database, folder, EventStream())
        entries = Outbox(database, lambda: 0, lambda: 2**20).page(None, 0, 10)
        settled = Settled(database, "bank").values["server", "name"]
    assert [path.name for path in folder.iterdir()] == [FILE_NAME]
    return sorted((entry.item.document["content"], entry.state) for entry in entries), settled


def test_both_outboxes_items_are_kept_once_also_after_a_kill_in_between(tmp_path):
    add(folder := tmp_path / "live", "in both")
    add(folder, "earlier draft", writer="chat", hold=60)
    shutil.copytree(folder, tmp_path / "backup")
    add(folder, "later draft", writer="chat", hold=60)
    restore.set_aside(folder)
    shutil.copytree(tmp_path / "backup", folder, dirs_exist_ok=True)
    shutil.copytree(folder, tmp_path / "killed", ignore=lambda at, _: [FILE_NAME] * (Path(at) == folder))
    items = [("earlier draft", "queued"), ("in both", "queued"), ("later draft", "draft")]

    assert reopened(folder) == (items, "earlier draft")
    shutil.copytree(tmp_path / "killed", folder, dirs_exist_ok=True)
    assert reopened(folder) == (items, "earlier draft")


def test_a_backup_without_an_outbox_leaves_it_as_it_was(tmp_path):
    add(tmp_path, "waiting")
    restore.set_aside(tmp_path)

    assert reopened(tmp_path) == ([("waiting", "queued")], "waiting")


def test_the_sample_of_a_database_archive_unpacks(tmp_path):
    shutil.copy(Path(__file__).parents[2] / "fixtures/1.1.0/database-hindsight.tar.gz", tmp_path)
    postgres.unpack(home := Home(tmp_path))

    assert {path.name for path in (home.instances / "hindsight/data").iterdir()} == {
        "PG_VERSION",
        "pg_notify",
    }
