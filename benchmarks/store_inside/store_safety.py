import asyncio
import ctypes
import gc
import itertools
import json
import os
import random
import shutil
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import store_kit as kit
from langchain_core.documents import Document

from helpers import kvp


def fork(work, plugin):
    """Run `work(say)` in a copy of the host, which is far quicker than a boot. Returns its pid and output."""
    reading, writing = os.pipe()
    with ExitStack() as held:
        if plugin:  # So that no thread, which the copy will not have, owns them.
            live = kvp.get_runtime("memory_hardening.plugin")
            for lock in (
                live._lifecycle._switch_lock,
                live._lifecycle._tick_lock,
                kit.area().handover._lock,
                kit.area().stores._maintenance_lock,
                live.runtime.bulkhead._lock,
            ):
                held.enter_context(lock)
        pid = os.fork()
        if plugin and not pid:  # Work handed to the threads that it lacks would never be done.
            live.runtime.bulkhead._idle.clear()
            live.runtime.bulkhead._lanes.clear()
    if pid:
        os.close(writing)
        return pid, os.fdopen(reading)
    try:
        asyncio.new_event_loop().run_until_complete(
            work(lambda *said: os.write(writing, json.dumps(said).encode() + b"\n"))
        )
    finally:
        os._exit(0)


def finish(pid, output):
    with output:
        said = [json.loads(line) for line in output if line.endswith("\n")]
    os.waitpid(pid, 0)
    return said


def opener():
    """Opens a store as `Memory.get` does, without reading the host's settings again each time."""
    kit.use_instant_model()
    config = kit.Memory._get_embedding_config()
    time.sleep(3)  # Lets the plugin finish loading the default store before the first fork.
    return lambda subdir: kit.Memory(kit.Memory.initialize(None, config, subdir)[0], subdir)


async def contents(memory):
    """The texts by id, and how many lack their own vector."""
    texts = {key: doc.page_content for key, doc in memory.db.get_all_docs().items()}
    if store := getattr(memory.db, "store", None):
        stored = {key: store.vector_of(key) for key in texts}
    else:
        stored = {
            key: memory.db.index.reconstruct(at).tobytes()
            for at, key in memory.db.index_to_docstore_id.items()
        }
    wrong = sum(stored.get(key) != kit.vector(text).tobytes() for key, text in texts.items())
    return texts, wrong


async def report(open_store, subdir, say):
    try:
        memory = open_store(subdir)
        say("found", *await contents(memory))
    except Exception as error:
        say("unloadable", repr(error))
        raise
    return memory


async def write_for_ever(memory, texts, rng, say):
    keys = list(texts)
    for number in itertools.count():
        kind, key, text = (
            rng.choice(["insert", "update", "delete"]),
            rng.choice(keys or [None]),
            f"{rng.random()} {number}",
        )
        say("begin", None if kind == "insert" or not key else key, None if kind == "delete" and key else text)
        if kind == "insert" or not key:
            keys.append(key := await memory.insert_text(text, {}))
        elif kind == "update":
            await memory.update_documents([Document(text, metadata={"id": key, "area": "main"})])
        else:
            await memory.delete_documents_by_ids([keys.pop(keys.index(key))])
        say("done", key)


def checkpoint_for_ever(store):
    while True:
        store.checkpoint()
        time.sleep(0.001)


def kills(plugin, count):
    """SIGKILL during inserts, updates and deletes; with the plugin, also during back-to-back checkpoints."""
    open_store, rng, tally = opener(), random.Random(0), Counter(kills=0, lost=0, emptied=0, wrong_vectors=0)
    expected = unsure = None

    async def live(say):
        memory = await report(open_store, "kills", say)
        if plugin:
            ThreadPoolExecutor(1).submit(checkpoint_for_ever, memory.db.store)
        await write_for_ever(memory, memory.db.get_all_docs(), random.Random(tally["kills"]), say)

    while True:
        if expected is None:
            shutil.rmtree(kit.host.abs_db_dir("kills"), ignore_errors=True)
            kit.write_stock_store("kills", 500)
        pid, output = fork(live, plugin)
        outcome, *found = json.loads(output.readline())
        early = [output.readline() for _ in range(rng.randrange(2, 40))]
        time.sleep(rng.uniform(0, 0.03))
        os.kill(pid, signal.SIGKILL)
        said = [json.loads(line) for line in early if line] + finish(pid, output)
        if outcome == "unloadable" or not found[0]:
            tally["emptied" if outcome == "found" else outcome] += 1
            expected = None
        else:
            if expected is not None:
                key, text = unsure or ("", "")
                differing = {
                    k for k in expected.keys() | found[0].keys() if expected.get(k) != found[0].get(k)
                }
                tally["lost"] += sum(not (found[0].get(k) == text and key in (k, None)) for k in differing)
            tally["wrong_vectors"] += found[1]
            expected, unsure = found[0], None
            for word, *details in said:
                if word == "done":
                    expected[details[0]], tally["acknowledged"] = unsure[1], tally["acknowledged"] + 1
                unsure = details if word == "begin" else None
            expected = {key: text for key, text in expected.items() if text is not None}
        if tally["kills"] >= count:
            quarantine = Path(kit.host.abs_db_dir("")).parent / "memory_hardening/quarantine"
            return dict(tally, quarantined=len(list(quarantine.glob("*"))))
        tally["kills"] += expected is not None
        if plugin and any(Path(kit.host.abs_db_dir("kills"), ".hardening/scratch").iterdir()):
            tally["in_a_checkpoint"] += 1
        if plugin and not Path(kit.host.abs_db_dir("kills"), ".hardening/ledger.db-shm").exists():
            tally["without_shared_memory"] += 1


def failing_io(plugin, _):
    """Load, update one memory, checkpoint and close, while the Nth call fails, once or from then on."""
    open_store, shim, tally = opener(), ctypes.CDLL(None), Counter(trials=0, old=0, new=0, neither=0)
    kit.write_stock_store("before", 20)
    old = {f"m{n:09d}": kit.text(n) for n in range(20)}
    new = old | {"m000000003": "Edited."}

    async def adopt(say):
        memory = open_store("adopted")
        memory.db.store._sessions.backfill.step()
        memory.db.store.close()

    async def change(say):
        ctypes.c_long.in_dll(shim, "fail_every").value = onward
        ctypes.c_long.in_dll(shim, "fail_at").value = number
        with suppress(Exception):
            memory = open_store("faulty")
            await memory.update_documents(
                [Document("Edited.", metadata={"id": "m000000003", "area": "main"})]
            )
            say("acknowledged")
            if plugin:
                memory.db.store.close()
        say("calls", ctypes.c_long.in_dll(shim, "calls_seen").value)

    if plugin:
        shutil.copytree(kit.host.abs_db_dir("before"), kit.host.abs_db_dir("adopted"))
        finish(*fork(adopt, plugin))
    for start, onward in itertools.product(["before", "adopted"] if plugin else ["before"], (0, 1)):
        for number in itertools.count():
            shutil.rmtree(kit.host.abs_db_dir("faulty"), ignore_errors=True)
            shutil.copytree(kit.host.abs_db_dir(start), kit.host.abs_db_dir("faulty"))
            said = finish(*fork(change, plugin))
            if said[-1][1] <= number:
                break
            ((_, *found),) = finish(*fork(lambda say: report(open_store, "faulty", say), plugin))
            state = (
                "new" if found == [new, 0] else "old" if found == [old, 0] and len(said) == 1 else "neither"
            )
            tally.update(["trials", state] + [f"{start} {onward} {number}"] * (state == "neither" and plugin))
    return dict(tally)


def concurrency(plugin, _):
    """Three event loops search, insert and delete in one store for 20 s."""
    kit.use_instant_model()
    kit.write_stock_store("busy", 2000)
    memory, end = asyncio.run(kit.open_store("busy")), time.monotonic() + 20

    async def work(worker):
        rng, tally = random.Random(worker), Counter(searches=0, wrong=0, errors=0)
        doomed = [f"m{n:09d}" for n in range(worker, 999, 3)]
        while time.monotonic() < end:
            try:
                if (roll := rng.random()) < 0.6:
                    tally["searches"] += 1
                    wanted = kit.text(rng.randrange(1000, 2000))
                    found = await memory.search_similarity_threshold(wanted, 1, 0.9)
                    tally["wrong"] += [doc.page_content for doc in found] != [wanted]
                elif roll < 0.8 or not doomed:
                    doomed.append(await memory.insert_text(str(rng.random()), {}))
                else:
                    await memory.delete_documents_by_ids([doomed.pop(0)])
                tally["writes"] += roll >= 0.6
            except Exception:
                tally["errors"] += 1
        return tally

    total = Counter()
    with ThreadPoolExecutor(3) as pool:
        for tally in pool.map(lambda worker: asyncio.run(work(worker)), range(3)):
            total.update(tally)
    return dict(total, wrong_vectors=asyncio.run(contents(memory))[1])


def models(plugin, _):
    from sentence_transformers import SentenceTransformer

    async def open_all():
        for number in range(30):
            await (await kit.open_store(f"store{number}")).insert_text("A fact.", {})

    asyncio.run(open_all())
    gc.collect()
    return {"stores": 30, "models": sum(type(found) is SentenceTransformer for found in gc.get_objects())}


def write_many(count):
    async def write():
        memory = await kit.open_store("leaving")
        return {await memory.insert_text(kit.text(n), {}): kit.text(n) for n in range(count)}

    kit.use_instant_model()
    return asyncio.run(write())


def count_right(written):
    kit.use_instant_model()
    memory = asyncio.run(kit.open_store("leaving"))
    assert isinstance(memory.db, kit.host.MyFaiss)
    texts, wrong = asyncio.run(contents(memory))
    return sum(texts.get(key) == text for key, text in written.items()) - wrong
