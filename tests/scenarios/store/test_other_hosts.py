"""Stores on a host that is newer than v2.6, and on a disk that cannot hold a ledger."""

import shutil
from contextlib import contextmanager

from tests.harness import eventually
from tests.scenarios.patches.support import search, start, use

OSLO, MISO, TEA = "The staging database lives in Oslo.", "The cat is called Miso.", "Green tea at nine."
REFUSED, GONE = "A text that the model refuses.", "A memory that is deleted."
SHORT = "A text whose vector has another length."
NEWER = "\nfrom .sqlite_memory import become_newer\n\nbecome_newer(globals())\n"


@contextmanager
def upgraded(host):
    source = host.root / "plugins/_memory/helpers/memory.py"
    stock = source.read_text()
    try:
        source.write_text(stock + NEWER)
        yield
    finally:
        source.write_text(stock)


def change_without_checkpoint(name, text, gone):
    from helpers import kvp
    from usr.plugins.memory_hardening.helpers.store.records import Record

    store = kvp.get_runtime("memory_hardening.plugin").stores.find(name)
    store.checkpoint()
    store._sessions.checkpoint = lambda: None
    store.commit([Record(text[:3], text, {"area": "main"})], [gone])


def refuse(host):
    host.provider.fail("embedding", 400, when=lambda request: REFUSED in request.texts)
    short = {"data": [{"index": 0, "embedding": [1.0, 2.0]}]}
    host.provider.fail("embedding", 200, body=short, when=lambda request: request.texts == [SHORT])


def test_an_upgrade_loses_no_memory(standin_host):
    host = start(standin_host, settings={"per_subdir_breaker_enabled": False})
    for project in ("archived", "archived-first"):
        host.seed(OSLO, project=project)
    host.configure({"quarantine_enabled": True, "quarantine_max_age_days": 0})
    host.restart()
    eventually(lambda: len(list(host.usr.glob("projects/*/.a0proj/memory/.hardening/archived"))) == 2)
    host.configure({"quarantine_enabled": False})
    refuse(host)
    for project in ("killed", "killed-first"):
        oslo, gone = host.seed(OSLO, GONE, project=project)
        assert host.post("pins", {"action": "pin", "store": f"projects/{project}", "id": oslo}).json()["ok"]
        host.seed(REFUSED, project=project)
        host.seed(SHORT, project=project)
        host.call(change_without_checkpoint, f"projects/{project}", MISO, gone)
    host.kill()

    with upgraded(host):
        # Two stores are migrated while the plugin is away, and get what they lack when it is back.
        (away := host.plugin_dir / ".toggle-0").touch()
        host.provider.heal()
        assert host.boot().texts("archived-first") == []
        assert host.texts("killed-first") == sorted([OSLO, GONE, REFUSED, SHORT])
        host.seed(TEA, project="archived-first")
        host.kill()
        away.unlink()
        shutil.rmtree(host.root / "tmp/memory")
        refuse(host)
        host.provider.forget_requests()
        host.boot()

        assert host.texts("archived") == [OSLO] and host.texts("archived-first") == sorted([OSLO, TEA])
        assert host.texts("killed") == host.texts("killed-first") == sorted([OSLO, MISO, REFUSED, SHORT])
        assert not any(OSLO in request.texts for request in host.provider.requests("embedding"))
        assert MISO in host.chat("killed").say("What is the cat called?").prompt
        stats = host.stats()
        assert "store_upgrade" not in {problem["kind"] for problem in stats["status"]["problems"]}
        for name in ("ledger", "exact_filter", "hybrid_recall", "keyword_fallback"):
            assert stats["patches"][name]["status"] == "stepped_aside"

        assert OSLO in host.chat("killed-first").say("Hello.").prompt, "it is pinned"
        ids = [memory["id"] for memory in host.memories("killed-first")]
        use(host, "memory_delete", host.chat("killed-first"), ids=",".join(ids))
        host.restart()
        assert OSLO not in host.chat("killed-first").say("Hello.").prompt
        assert host.texts("killed-first") == []


def test_a_store_without_a_ledger_goes_on_in_stocks_way_beside_one_that_has(host):
    host.prepare(memory={"memory_memorize_enabled": False})
    host.write("usr/memory/default/.hardening", "In the way of the ledger's folder.")
    host.boot().seed(OSLO)
    host.seed(TEA, project="alpha")
    # What a kill leaves in the embedding cache, which stock's way reads.
    host.seed(MISO, area="fragments")
    for cached in (host.root / "tmp/memory/embeddings").iterdir():
        cached.write_bytes(b"")

    assert "saved" in use(host, "memory_save", text=MISO).lower()

    assert host.call(search, MISO, "area == 'main'", 1) == [MISO]
    assert OSLO in host.chat().say("Where does the staging database live?").prompt
    assert [problem["kind"] for problem in host.stats()["status"]["problems"]] == ["store_no_ledger"]
    assert "cannot have a ledger" in host.post("stores", {"action": "history"}).json()["error"]
    assert host.post("stores", {"action": "history", "store": "projects/alpha"}).json()["ok"]
    assert host.restart().texts() == [MISO, MISO, OSLO]
