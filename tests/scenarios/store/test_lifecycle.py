import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.harness import eventually, tool
from tests.scenarios.store import inside

OSLO, MISO, TEA = "The staging database lives in Oslo.", "The cat is called Miso.", "Green tea at nine."
LEAVE = {
    "toggle": lambda host: host.toggle(False),
    "uninstall": lambda host: host.uninstall(),
    "setting": lambda host: host.configure({"ledger_enabled": False}),
}


@pytest.mark.parametrize("how", LEAVE)
def test_after_leaving_stock_reads_every_memory(host, how):
    host.start()
    host.seed(OSLO, project="alpha")
    host.restart()
    host.seed(MISO)
    host.provider.fail("embedding", 401)
    host.seed(TEA)

    LEAVE[how](host)
    eventually(lambda: "Handle" not in host.call(inside.loaded).values())
    host.kill()
    host.provider.heal()
    shutil.rmtree(host.plugin_dir, ignore_errors=True)

    assert host.boot().texts() == [TEA, MISO]
    assert host.call(inside.search, TEA) == [TEA]
    assert host.texts("alpha") == [OSLO]


def test_jobs_that_hold_a_store_across_a_toggle_lose_nothing_either_way(host):
    host.start("off")
    host.call(inside.hold, "stock's")
    host.toggle(True)
    host.seed(OSLO)
    host.call(inside.insert_through, "stock's", MISO)
    host.call(inside.hold, "ours")
    host.toggle(False)
    host.seed(TEA)

    host.call(inside.insert_through, "ours", "Late.")

    assert host.restart().texts() == [TEA, "Late.", MISO, OSLO]
    host.toggle(True)
    assert host.texts() == [TEA, "Late.", MISO, OSLO]
    assert not host.stats()["auto_recover"]


@pytest.mark.parametrize("write", [inside.edit, inside.replace], ids=["edit", "replace"])
def test_a_replacement_that_is_being_embedded_at_a_switch_off_goes_to_stock(host, write):
    host.start()
    [key] = host.seed(OSLO)
    host.call(inside.hold_up_next_write)

    with ThreadPoolExecutor() as beside:
        writing = beside.submit(host.call, write, key, MISO)
        eventually(lambda: host.call(inside.is_held_up))
        host.toggle(False)
        host.call(inside.let_go)
        writing.result()

    assert host.restart().texts() == [MISO]


def test_an_edit_that_stock_cannot_embed_after_a_switch_off_leaves_the_old_text(host):
    host.start()
    [key] = host.seed(OSLO)
    host.provider.fail("embedding", 401)
    host.call(inside.hold_up_next_write)

    with ThreadPoolExecutor() as beside:
        writing = beside.submit(host.call, inside.edit, key, MISO)
        eventually(lambda: host.call(inside.is_held_up))
        host.toggle(False)
        host.call(inside.let_go)
        assert writing.exception()

    host.provider.heal()
    host.seed(TEA)
    assert host.restart().texts() == [TEA, OSLO]


@pytest.mark.parametrize("deletes", [False, True])
def test_a_write_by_stock_that_a_switch_on_parts_from_its_save_holds(host, deletes):
    host.start("off")
    key, _ = host.seed(OSLO, TEA)
    host.call(inside.hold, "stock's")
    host.call(inside.write_unsaved, "stock's", MISO, key if deletes else None)
    host.toggle(True)
    host.seed("Late.")

    host.call(inside.save, "stock's")

    assert host.restart().texts() == ([TEA, "Late."] if deletes else [TEA, "Late.", MISO, OSLO])


def test_a_switch_on_waits_for_a_save_that_stock_has_begun(host):
    host.start("off")
    host.seed(OSLO)
    host.call(inside.hold, "stock's")

    with ThreadPoolExecutor() as beside:
        saving = beside.submit(host.call, inside.save, "stock's", slowly=True)
        eventually(lambda: host.call(inside.is_held_up))
        host.toggle(True)
        assert host.texts() == [OSLO]
        saving.result()

    eventually(lambda: host.texts() == [OSLO] and host.call(inside.loaded) == {"default": "Handle"})
    assert not host.stats()["auto_recover"]


def test_a_tool_in_a_turn_that_stock_began_writes_in_the_name_of_its_chat(host):
    chat = host.start("off").chat()
    host.provider.fail("chat", "hang")
    pending = chat.send("Remember this.", tool("memory_save", text=OSLO))
    eventually(lambda: host.provider.hanging("chat"))
    host.toggle(True)
    host.provider.heal()

    assert pending.result().clean

    changes = host.post("stores", {"action": "history", "chat": chat.id}).json()["changes"]
    assert ("tool", 1) in [(change["cause"], change["added_count"]) for change in changes]


def test_a_checkpoint_follows_unasked(host):
    host.start()

    host.seed(OSLO)

    assert eventually(lambda: b"Oslo" in (host.store_dir() / "index.pkl").read_bytes())


def test_stores_past_the_count_are_evicted_and_an_old_handle_still_works(host):
    host.start(settings={"index_gc_max_entries": 2})
    host.call(inside.hold, "old", "first")
    host.call(inside.insert_through, "old", OSLO)
    for subdir in ("second", "third"):
        host.call(inside.insert, subdir, TEA)
    eventually(lambda: set(host.call(inside.loaded)) == {"second", "third"})

    host.call(inside.insert, "first", MISO)
    host.call(inside.insert_through, "old", TEA)

    assert [host.call(inside.search, text, "first") for text in (OSLO, MISO, TEA)] == [[OSLO], [MISO], [TEA]]
    assert host.stats()["index_gc"]["evicted_total"] >= 1


def test_an_evicted_store_keeps_its_model_whoever_opens_it_next(host):
    host.start(settings={"index_gc_idle_min": 0.01, "index_gc_interval_sec": 0.1})
    host.use_models(project="alpha", embedder="private")
    host.seed(OSLO, project="alpha")
    eventually(lambda: "projects/alpha" not in host.call(inside.loaded))

    assert host.call(inside.search, OSLO, "projects/alpha") == [OSLO]
    assert not any(OSLO in request.texts for request in host.provider.requests("embedding", model="http"))


def test_a_start_with_the_ledger_off_first_hands_stock_what_a_kill_left_in_the_ledger(standin_host):
    host = standin_host.start()
    host.seed(OSLO)
    host.kill()

    assert host.start(settings={"ledger_enabled": False}).texts() == [OSLO]


def test_deleting_a_plugin_that_is_off_first_hands_stock_what_a_kill_left_in_the_ledger(host):
    host.start().seed(OSLO)
    host.kill()
    host.write(host.plugin_dir / ".toggle-0", "")
    host.boot().seed(MISO)

    host.uninstall()

    assert host.texts() == [MISO, OSLO]


async def count_models_built(stores):
    import models
    from plugins._memory.helpers.memory import Memory

    built, kind = [], type(models.get_embedding_model("openai", "any"))
    original = kind.__init__
    kind.__init__ = lambda self, *args, **kwargs: built.append(original(self, *args, **kwargs))
    for number in range(stores):
        await Memory.get_by_subdir(f"store{number}", preload_knowledge=False)
    return len(built)


def test_stores_share_one_model(host, plugin):
    host.start(plugin)
    host.seed(OSLO)

    assert host.call(count_models_built, 5) == (0 if plugin else 5)


def test_an_unused_store_is_archived_and_comes_back_when_a_chat_needs_it(host):
    host.start(False)
    host.seed(OSLO, project="alpha")
    host.kill()
    host.start(settings={"quarantine_enabled": True, "quarantine_max_age_days": 0})
    eventually(lambda: not (host.store_dir("projects/alpha") / "index.faiss").exists())
    assert list(host.usr.glob("memory_hardening/archive/*/index.pkl"))

    assert OSLO in host.chat("alpha").say("Where does the staging database live?").prompt


def test_health_reports_a_damaged_store_that_nobody_opened(host):
    host.start(False)
    host.seed(OSLO, project="alpha")
    host.kill()
    (host.store_dir("projects/alpha") / "index.pkl").write_bytes(b"")

    host.start()

    results = eventually(lambda: host.stats()["faiss_health"]["results"])
    assert {found["subdir"]: found["warning"] for found in results}[
        "projects/alpha"
    ] == "index.pkl is cut short"
    assert "projects/alpha" not in host.call(inside.loaded)


def test_a_deleted_project_is_not_made_again(host):
    host.start()
    host.seed(OSLO, project="alpha")

    shutil.rmtree(host.usr / "projects/alpha")

    eventually(lambda: "projects/alpha" not in host.call(inside.loaded))
    host.toggle(False)
    assert not (host.usr / "projects/alpha").exists()


def test_on_a_host_without_the_file_pair_the_store_steps_aside_and_the_guards_go_on(standin_host):
    host, source = standin_host, standin_host.root / "plugins/_memory/helpers/memory.py"
    original = source.read_text()
    host.start(settings={"recall_deadline_sec": 0.5})
    try:
        source.write_text(original.replace("_save_db_file", "_persist").replace("MyFaiss", "NativeStore"))
        host.purge(bundled=True)
        eventually(lambda: not host.stats()["ledger"]["serving"])
        host.seed(OSLO, project="alpha")
        host.provider.fail("embedding", "hang")

        assert host.chat("alpha").say("Where does the staging database live?").clean
        assert host.stats()["patches"]["ledger"]["status"] == "stepped_aside"
        assert not (host.store_dir("projects/alpha") / ".hardening").exists()
    finally:
        source.write_text(original)


def test_restore_under_a_loaded_store(real_host, plugin):
    host = real_host.start(plugin)
    host.seed(OSLO)
    archive = Path(host.call(inside.back_up))
    host.seed(MISO)

    try:
        with zipfile.ZipFile(archive) as backup:
            names = {Path(name).name: name for name in backup.namelist()}
            assert b"Oslo" in backup.read(names["index.pkl"])
            assert ("ledger.db" in names) == plugin and "ledger.db-wal" not in names
        assert host.call(inside.restore, archive) == []
    finally:
        shutil.rmtree(archive.parent)
    host.seed(TEA)

    assert host.restart().texts() == ([TEA, OSLO] if plugin else [TEA, MISO, OSLO])


def test_knowledge_is_imported_again_after_a_wipe_and_only_once(real_host, plugin):
    host = real_host
    host.write("usr/knowledge/main/guide.md", OSLO)
    assert host.start(False).texts() == [OSLO]
    host.kill()
    (host.store_dir() / "index.faiss").unlink()
    assert host.boot().texts() == []
    host.kill()

    assert host.start(plugin).texts() == ([OSLO] if plugin else [])

    if plugin:
        host.kill()
        (host.store_dir() / "knowledge_import.json").write_text("{")
        assert host.boot().texts() == [OSLO]
        assert json.loads((host.store_dir() / "knowledge_import.json").read_text())
        assert host.post("stores", {"action": "history"}).json()["changes"][0]["cause"] == "knowledge"


def test_a_new_project_takes_the_vectors_of_shared_knowledge_from_the_cache(real_host):
    host = real_host
    for name, text in (("a", OSLO), ("b", MISO), ("c", TEA)):
        host.write(f"usr/knowledge/main/{name}.md", text)
    host.start().texts()
    host.provider.forget_requests()

    assert host.texts("alpha") == [TEA, MISO, OSLO]

    assert sum(len(request.texts) for request in host.provider.requests("embedding")) == 1
    assert host.call(inside.search, TEA, "projects/alpha") == [TEA]
