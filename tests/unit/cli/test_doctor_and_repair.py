import shutil

import pytest

from helpers.cli.installation import Installation
from helpers.hindsight.api.client import Server
from helpers.store.records import Record
from helpers.store.repair import archive
from tests.services.fault_proxy import FaultProxy

BOTH = {"tea": "Prefers tea.", "oslo": "Lives in Oslo."}


def problems(a0):
    before = a0.files()
    result = a0.run("doctor")
    found = [line for line in result.output.splitlines() if line.startswith("problem")]
    assert (result.exit_code, a0.files()) == (int(bool(found)), before)
    return "\n".join(found)


def test_doctor_counts_a_store_that_the_plugin_has_never_seen(stocked):
    assert not problems(stocked)
    finding = {"subject": "store default", "status": "ok", "message": "2 memories, embedded by mock/small."}
    assert finding in stocked.json("doctor")["findings"]


@pytest.mark.parametrize(
    ("adopted", "file"),
    [(False, "index.faiss"), (True, "index.faiss"), (True, "index.pkl"), (True, ".hardening/ledger.db")],
)
def test_doctor_finds_a_cut_file_and_repair_mends_it(stocked, adopted, file):
    stocked.configure(auto_recover_enabled=False)
    if adopted:
        stocked.json("repair")
    cut = (stocked.default / file).read_bytes()[:60]
    (stocked.default / file).write_bytes(cut)
    before = stocked.files()

    assert "repair --store default" in problems(stocked)
    stocked.run("repair", "--dry-run")
    assert stocked.files() == before

    assert stocked.run("repair").exit_code == file.endswith("ledger.db"), "1 if memories may be lost"
    assert (problems(stocked), stocked.read_as_stock()) == ("", BOTH)
    (kept,) = stocked.root.glob(f"usr/memory_hardening/quarantine/*/{file}")
    assert kept.read_bytes() == cut


def test_memories_that_stock_wiped_come_back_beside_the_newer_one(stocked):
    stocked.json("repair")
    stocked.save_as_stock(new="Saved after the wipe.")

    assert "--vanished restore" in problems(stocked)
    stocked.json("repair", code=1)
    stocked.json("repair", "--vanished", "restore")

    assert (problems(stocked), stocked.read_as_stock()) == ("", BOTH | {"new": "Saved after the wipe."})


def test_an_archived_store_is_never_exported_as_empty(stocked):
    with stocked.plugin_store() as store:
        store.open()
    archive.put_away(store._sessions.folder, store.env)

    assert not problems(stocked)
    assert "archived" in stocked.run("export", "-").stderr
    stocked.json("repair", "--store", "default")
    assert stocked.read_as_stock() == BOTH


def test_after_a_repair_stock_needs_nothing_from_the_archive(stocked):
    with stocked.plugin_store() as store:
        store.open()
    archive.put_away(store._sessions.folder, store.env)

    assert stocked.run("repair").output == "default: Back from the archive, with 2 memories.\n"
    shutil.rmtree(stocked.root / "usr/memory_hardening")
    shutil.rmtree(stocked.default / ".hardening")

    assert stocked.read_as_stock() == BOTH


def test_doctor_reads_a_store_that_is_in_use(stocked):
    with stocked.plugin_store() as store:
        store.commit([Record("new", "Not in a checkpoint yet.")])
        assert "3 memories, embedded by mock/small, in use" in stocked.run("doctor").output
        (stocked.default / "index.faiss").unlink()
        assert "index.faiss is missing" in stocked.json("doctor", code=1)["findings"][2]["message"]


def test_doctor_names_bad_settings_in_any_scope(a0):
    a0.configure("usr/projects/shop/.a0proj", recall_deadline_sec="soon")
    a0.write("usr/plugins/memory_hardening/config.json", "{")
    first, second = problems(a0).splitlines()
    assert "usr/plugins/memory_hardening/config.json: It cannot be read" in first
    assert "recall_deadline_sec is 'soon'" in second


def test_the_hosts_variables_apply_until_the_global_settings_are_saved(a0, monkeypatch):
    monkeypatch.setenv("A0_SET_memory_hardening__history_retention_days", "5")
    monkeypatch.setenv("A0_SET_MEMORY_HARDENING__AUTO_RECOVER_ENABLED", "no")
    monkeypatch.setenv("A0_SET_memory_hardening__breaker_cooldown_sec", "soon")
    a0.write("usr/.env", "A0_SET_memory_hardening__history_retention_days=7\n")
    a0.configure("usr/projects/shop/.a0proj", auto_recover_enabled=True)

    overall, shop = map(Installation(a0.root).settings, ("", "shop"))

    assert (overall.history_retention_days, overall.auto_recover_enabled) == (7, False)
    assert (shop.history_retention_days, shop.auto_recover_enabled) == (7, True)
    assert overall.breaker_cooldown_sec == 60
    a0.configure()
    assert Installation(a0.root).settings("shop").history_retention_days == 30


def test_the_local_server_gets_the_global_key_also_from_a_project_that_has_its_own(a0):
    a0.configure(hindsight_enabled=True, hindsight_local_enabled=True)
    a0.write("usr/secrets.env", "HINDSIGHT_API_KEY=the-global-key")
    a0.configure("usr/projects/shop/.a0proj", hindsight_enabled=True, hindsight_api_key="for-a-remote-server")

    workspace = Installation(a0.root).workspace("shop", "agent0")

    assert workspace.server == Server("http://127.0.0.1:9077", "the-global-key")
    assert "for-a-remote" not in workspace.clean("It says for-a-remote-server.")


def test_doctor_checks_each_projects_hindsight_key_and_never_shows_one(a0):
    with FaultProxy() as server:
        server.answer("/version", {"api_version": "1.1.0"})
        server.answer("/banks", {"banks": [], "total": 0})
        server.answer(lambda sent: "stale" in sent.headers["authorization"], {"detail": "no"}, status=401)
        a0.configure(hindsight_enabled=True, hindsight_base_url=server.url)
        a0.write("usr/secrets.env", 'hindsight_api_key="fresh-key"\r\n')
        a0.write("usr/projects/shop/.a0proj/secrets.env", "HINDSIGHT_API_KEY=stale-key")

        assert f"hindsight shop: {server.url}: HTTP 401" in problems(a0)
        output = a0.run("doctor").output
        assert ("accepts the key" in output, "-key" in output) == (True, False)
        server.cut()
        assert problems(a0).count("cannot reach") == 2


def test_doctor_names_a_mistyped_key_and_a_bad_address_but_no_retired_key(a0):
    a0.configure(ledger_enable=False, hindsight_base_url="htp://x", dashboard_refresh_sec=5, colour="red")

    address, key = problems(a0).splitlines()

    assert "hindsight_base_url: It starts with htp://" in address
    assert "'ledger_enable' is not a setting, and is ignored. Did you mean ledger_enabled?" in key
