"""Every release opens the files that every earlier one wrote. Mend the code, never the samples."""

import json
import shutil
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from helpers.core.events import Problem
from helpers.core.features import SETTINGS
from helpers.core.release import ROOT
from helpers.core.settings import resolve
from helpers.hindsight.banks import Banks
from helpers.hindsight.database import Settled, open_database
from helpers.hindsight.local.server import LocalServer
from helpers.hindsight.outbox.queue import Outbox
from helpers.hindsight.project.chat import ProjectChat
from helpers.hindsight.project.handoff import Handoffs
from helpers.hindsight.workspace import Workspace
from helpers.store.transfer import import_file
from helpers.write.retry_queue import RetryQueue
from tests.fixtures.write import write_log
from tests.unit.store.world import NEW, OLD, World, facts

# A release that only adds a format has samples of that alone, which the format's own tests open.
RELEASES = sorted(path.parents[1].name for path in ROOT.glob("tests/fixtures/[0-9]*/usr/memory"))
DEFAULT = {"tea": "Prefers green tea.", "city": "Bor i Tromsø. 東京 🙂", "note": "From a file."}


@pytest.fixture(params=RELEASES)
def world(request, tmp_path):
    root = shutil.copytree(ROOT / "tests/fixtures" / request.param, tmp_path / "a0")
    with closing(World(root)) as world:
        yield world


def opened(world, name, model=OLD):
    return world.open(world.root / "usr/memory" / name, model)


def warnings(world):
    return [problem for problem in world.events.of(Problem) if problem.severity != "info"]


def test_the_first_release_is_among_the_samples():
    assert "1.0.0" in RELEASES


def test_a_ledger_opens_with_its_vectors_metadata_and_history(world):
    store = opened(world, "default")

    assert (store.waiting, world.verified(store), warnings(world)) == (0, DEFAULT, [])
    assert store.all()["city"].metadata == {"area": "main", "id": "city", "tags": ["a", 1]}
    changes = store.history()
    assert [(change.cause, change.chat) for change in changes[:5]] == [
        ("knowledge", ""),
        ("dashboard", ""),
        ("memorize", "chat2"),
        ("tool", "chat1"),
        ("tool", "chat1"),
    ]
    store.undo(changes[1].id)
    store.undo(changes[3].id)
    assert world.verified(store) == DEFAULT | {"fix": "Restart the worker.", "tea": "Prefers black tea."}
    [listed] = json.loads((world.path / "knowledge_import.json").read_bytes()).values()
    assert listed["ids"] == ["note"]


def test_a_checkpoint_opens_in_stock_and_without_its_ledger(world):
    assert world.stock().verified() == DEFAULT
    shutil.rmtree(world.path / ".hardening")

    store = opened(world, "default")

    assert (store.waiting, world.verified(store), warnings(world)) == (0, DEFAULT, [])


def test_the_log_of_a_killed_process_gives_the_writes_that_no_checkpoint_had(world):
    store = opened(world, "killed")

    assert (store.waiting, world.verified(store)) == (1, facts(3))
    assert {problem.kind for problem in warnings(world)} <= {"store_waiting"}


def test_the_head_file_of_a_killed_process_reveals_a_lost_log(world):
    (world.root / "usr/memory/killed/.hardening/ledger.db-wal").write_bytes(b"")

    assert world.verified(opened(world, "killed")) == facts(1)
    assert [problem for problem in warnings(world) if problem.severity == "error"]


def test_a_reindex_goes_on_where_it_stopped(world):
    assert world.verified(opened(world, "reindexing", NEW)) == facts(40)
    assert len(world.embedders.texts_sent(NEW)) == 40 - 32


def test_a_mass_loss_still_waits_for_its_answer(world):
    store = opened(world, "wiped")
    assert (len(store), world.is_open("store_mass_loss")) == (0, True)

    store.answer_mass_loss(restore=True)

    assert world.verified(store) == facts(2)


def test_an_archived_store_comes_back(world):
    assert (world.verified(opened(world, "archived")), warnings(world)) == (facts(2), [])
    assert not list(world.policy.archive_dir.iterdir())


def test_a_quarantined_copy_opens_as_a_store_and_so_does_the_repaired_one(world):
    [copy] = world.quarantined()
    assert (world.verified(opened(world, "repaired")), warnings(world)) == (facts(2), [])
    assert world.verified(world.open(copy)) == facts(2)


def test_an_export_imports_as_the_store_that_it_came_from(world):
    store = opened(world, "new")
    with (world.root / "export.jsonl").open("rb") as file:
        import_file(store, file, secrets=None)

    imported = dict(store.all())
    assert all(record.metadata.pop("imported_at") for record in imported.values())
    assert imported == dict(opened(world, "default").all())


def test_a_queued_memorize_job_is_run_again(world):
    queue = RetryQueue(world.root / "usr/memory_hardening/memorize_queue", world.clock, world.events)

    _, job = queue.claim("default", "fragments")

    assert (job.chat, job.history) == ("chat1", "user: Jeg liker grønn te.")


def test_the_hindsight_database_keeps_its_items_choices_and_handoffs(world):
    with closing(open_database(world.root / "usr/memory_hardening", world.events)) as database:
        entries = Outbox(database, time.time, lambda: 2**20).page(None, 0, 10)
        url = entries[0].target.server
        shop = Workspace(resolve({"hindsight_base_url": url})[0], "shop", "agent0")
        target = Banks(None, Settled(database, "bank"), world.events).target(shop)
        handoffs = Handoffs(SimpleNamespace(parts=SimpleNamespace(database=database)))
        snapshot = handoffs.of_chat(shop, "chat1")
        settled = [Settled(database, topic).values for topic in ("missions", "pages")]

    states = [(entry.state, entry.item.kind, entry.target.project) for entry in entries]
    assert states == [
        ("queued", "turn", "shop"),
        ("sent", "turn", "shop"),
        ("parked", "turn", "shop"),
        ("draft", "handoff", "shop"),
    ]
    for entry, words in zip(entries, ("is red", "is green", "is blue", "half to even"), strict=True):
        assert words in entry.item.document["content"]
    assert (entries[2].failures, entries[2].reason) == (3, "The server refused it.")
    assert target.bank == "adopted-bank"
    assert snapshot.requests == ["Round invoices to whole cents."]
    assert snapshot.conclusion == "Invoices now round half to even."
    assert settled == [
        {(url, "adopted-bank/0123456789abcdef"): "fill_empty"},
        {(url, "adopted-bank"): "done"},
    ]


def test_the_local_servers_record_keeps_every_field(world):
    server = LocalServer(world.root, resolve({})[0], {})
    saved = json.loads(server.home.record.read_bytes())

    assert saved["held"] and saved.items() <= server._read().model_dump().items()


def test_a_reflection_that_the_host_saved_with_a_chat_is_used_again(world):
    saved = json.loads((world.root / "chat-data.json").read_bytes())
    settings = resolve({"hindsight_bank_scope": "explicit", "hindsight_bank_id": "shop-bank"})[0]

    chat = ProjectChat(None, Workspace(settings, "shop", "agent0"), "chat1", saved)

    assert chat._reflection == "Invoices round half to even."


def test_every_saved_setting_is_still_known_and_valid(world):
    saved = json.loads((world.root / "usr/plugins/memory_hardening/config.json").read_bytes())

    assert (saved.keys() - SETTINGS.keys(), resolve(saved)[1]) == (set(), [])


def test_a_line_of_the_file_log_only_gains_keys(world, monkeypatch):
    monkeypatch.delenv("A0_LOGS_DIR", raising=False)
    write_log(world.root)

    then, now = map(json.loads, (world.root / "usr/logs/memory_hardening.jsonl").read_text().splitlines())

    assert (then | {"time": now["time"]}).items() <= now.items()
