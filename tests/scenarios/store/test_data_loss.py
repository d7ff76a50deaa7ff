import pytest

from tests.harness import HostError, eventually
from tests.scenarios.store import inside

OSLO, MISO = "The staging database lives in Oslo.", "The cat is called Miso."


def test_a_kill_during_a_save(host, plugin):
    if not (
        plugin or (host.root / "plugins/_memory/helpers/memory.py").read_text().count("_write_index_hash")
    ):
        pytest.skip("this host has no checksum, and so no wipe")
    host.start(plugin)
    host.seed(OSLO)

    with pytest.raises(HostError, match="died"):
        host.call(inside.die_in_the_next_save, MISO)

    eventually(lambda: not host.pid)
    assert host.boot().texts() == ([MISO, OSLO] if plugin else [])


def test_a_missing_index(host, plugin):
    host.start(False)
    host.seed(OSLO, project="alpha")
    host.kill()
    (host.store_dir("projects/alpha") / "index.faiss").unlink()

    host.start(plugin)

    assert host.texts("alpha") == ([OSLO] if plugin else [])
    if plugin:
        assert eventually(lambda: host.call(inside.search, OSLO, "projects/alpha") == [OSLO])
        assert any("index.faiss is missing" in note["message"] for note in host.notifications())
        recovery = host.stats()["auto_recover"]["projects/alpha"]
        assert recovery["rebuild_success"] and "usr/memory_hardening/quarantine" in recovery["quarantined_to"]


def test_a_cut_pickle(host, plugin):
    host.start(plugin)
    host.seed(OSLO)
    host.kill()
    pickled = host.store_dir() / "index.pkl"
    pickled.write_bytes(pickled.read_bytes()[:50])
    host.boot().shorten_stock_waits()

    turn = host.chat().say("Where does the staging database live?")

    assert turn.clean and OSLO in turn.prompt if plugin else turn.crashed


def test_with_the_ledger_off_stock_still_never_sees_a_store_that_it_would_wipe(host):
    host.start(False)
    host.seed(OSLO)
    host.kill()
    (host.store_dir() / "index.faiss").unlink()

    host.start(settings={"ledger_enabled": False})

    assert host.call(inside.search, OSLO) == [OSLO]
    assert host.call(inside.loaded) == {"default": "MyFaiss"}


def test_an_old_copy_of_the_store_saves(host, plugin):
    host.start(plugin)
    expected = []
    for route, let_go in (
        ("reload", lambda: host.call(inside.reload)),
        ("purge", lambda: host.purge(bundled=True)),
    ):
        (doomed,) = host.seed(f"Deleted after the {route}.")
        host.call(inside.hold, "old")
        let_go()
        host.seed(f"Newer than the {route}.")
        host.call(inside.delete, doomed)
        host.call(inside.insert_through, "old", f"Through the copy from before the {route}.")
        expected += [f"Newer than the {route}.", f"Through the copy from before the {route}."]

    found = host.restart().texts()

    assert found == sorted(expected) if plugin else "Newer than the purge." not in found
    assert ("Deleted after the purge." in found) != plugin


def test_an_edit_while_the_embedder_is_down(host, plugin):
    host.start(plugin)
    (key,) = host.seed(OSLO)
    host.provider.fail("embedding", 401)

    if plugin:
        host.call(inside.edit, key, MISO)
    else:
        with pytest.raises(HostError):
            host.call(inside.edit, key, MISO)

    assert host.texts() == ([MISO] if plugin else [])


def test_an_edit_that_is_cancelled_while_it_embeds(host, plugin):
    host.start(plugin)
    (key,) = host.seed(OSLO)
    host.provider.fail("embedding", "slow", seconds=1.5)

    with pytest.raises(HostError, match="TimeoutError"):
        host.call(inside.edit, key, MISO, 0.3)

    assert host.texts() == ([OSLO] if plugin else [])


def test_a_new_dimension_under_the_same_name(host, plugin):
    host.start(plugin)
    host.seed(OSLO)

    host.provider.dimensions["http"] = 64

    if plugin:
        assert eventually(lambda: host.call(inside.search, OSLO) == [OSLO])
    else:
        assert host.call(inside.search, OSLO) == "AssertionError"


def test_an_old_copy_saves_after_a_model_change(host, plugin):
    host.start(plugin)
    host.seed(OSLO)
    host.call(inside.hold, "old")
    host.provider.dimensions["newer"] = 64
    host.switch_embedder("newer")
    assert eventually(lambda: host.call(inside.search, OSLO) == [OSLO])

    host.call(inside.insert_through, "old", MISO)

    assert host.restart().call(inside.search, MISO) == ([MISO] if plugin else "AssertionError")


def test_a_second_instance_on_the_same_store(standin_host, lend_host, plugin):
    first, second = standin_host.start(plugin), lend_host("standin")
    first.seed(OSLO)
    (second.usr / "memory").symlink_to(first.usr / "memory")
    assert second.start(plugin).texts() == [OSLO]
    first.seed(MISO)

    if plugin:
        with pytest.raises(HostError, match="in use by another process"):
            second.seed("From the second.")
    else:
        second.seed("From the second.")

    second.kill()
    assert (MISO in first.restart().texts()) == plugin


def load_at_once():
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from plugins._memory.helpers.memory import Memory

    with ThreadPoolExecutor(2) as pool:
        return len(set(pool.map(lambda _: id(asyncio.run(Memory.get_by_subdir("cold")).db), range(2))))


def write_while_reloading():
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from plugins._memory.helpers import memory

    async def work(worker):
        for number in range(15):
            store = await memory.Memory.get_by_subdir("cold", preload_knowledge=False)
            await store.insert_text(f"Fact {worker}-{number}.", {})
            if worker == 0 and number % 3 == 0:
                memory.Memory.initialize(None, memory.Memory._get_embedding_config(), "cold")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda worker: asyncio.run(work(worker)), range(3)))
    return len(memory.Memory.index["cold"].get_all_docs())


def test_threads_that_load_and_reload_while_others_write_share_one_store(host):
    host.start()

    assert host.call(load_at_once) == 1
    assert host.call(write_while_reloading) == 45
