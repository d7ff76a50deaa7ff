import asyncio
import gc
import os
import sqlite3
import time
from contextlib import closing
from itertools import count
from pathlib import Path
from statistics import median

import faiss
import numpy as np
import psutil
import store_kit as kit

from helpers import files

MEGABYTE = 2**20
NUMBERS = count(os.getpid() * 10_000)
"""No text may come twice, also after a restart: a known one is not stored again."""


def timed(work):
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


async def awaited(work):
    start = time.perf_counter()
    result = await work
    return (time.perf_counter() - start) * 1000, result


async def with_worst_stall(work):
    """The worst lateness of a 2 ms timer on this loop while `work` runs."""
    task, worst = asyncio.ensure_future(work), 0.0
    while not task.done():
        worst = max(worst, (await awaited(asyncio.sleep(0.002)))[0] - 2)
    return {"stall": worst, **task.result()}


def seed(size):
    kit.write_stock_store("bench", size)


def warm_up():
    async def small_store():
        await (await kit.open_store("warm")).insert_text("Warm.", {})

    kit.use_instant_model()
    asyncio.run(small_store())
    gc.collect()


def cold_load(source):
    """The first load in a new process. Left to chance, what the system has cached would decide the result."""
    warm_up()
    os.sync()
    for path in filter(Path.is_file, Path(kit.host.abs_db_dir("bench")).rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            while source == "cache" and file.read(MEGABYTE):
                pass
    return asyncio.run(awaited(kit.open_store("bench")))[0]


def adopt():
    async def load():
        milliseconds, memory = await awaited(kit.open_store("bench"))
        while memory.db.store._sessions.busy:
            await asyncio.sleep(0.05)
        await asyncio.to_thread(memory.db.store.close)
        return {"load": milliseconds}

    warm_up()
    return asyncio.run(with_worst_stall(load()))


def time_embedding(db, plugin):
    """A list that gets the time of each embedding call, with the host's cache or the plugin's guards."""
    owner, name = (db.embedding, "documents") if plugin else (db, "_aembed_documents")
    embed, spent = getattr(owner, name), []

    async def timed_embed(texts):
        milliseconds, vectors = await awaited(embed(texts))
        spent.append(milliseconds)
        return vectors

    setattr(owner, name, timed_embed)
    return spent


def time_commits(store):
    commit, spent = store.commit_checked, []

    def timed_commit(*arguments, **options):
        start, change = time.perf_counter(), commit(*arguments, **options)
        spent.append((time.perf_counter() - start) * 1000)
        return change

    store.commit_checked = timed_commit
    return spent


def bare_database():
    db = sqlite3.connect(files.get_abs_path("usr/bare.db"), isolation_level=None)
    db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE t(value BLOB)")
    return db


def measure(plugin):
    warm_up()
    found = asyncio.run(with_worst_stall(load_insert_and_checkpoint(plugin)))
    if plugin:
        store = kit.Memory.index["bench"].store
        store.checkpoint()  # Or one would run beside what follows.
        found |= {
            "search": searches(store),
            "ledger": store._sessions.folder.ledger.stat().st_size / MEGABYTE,
        }
    return found


async def insert(memory):
    return (await awaited(memory.insert_text(kit.text(-next(NUMBERS)) + " new", {})))[0]


async def load_insert_and_checkpoint(plugin):
    before = psutil.Process().memory_info().rss
    memory = await open_with_keywords(plugin)
    found = {"resident": (psutil.Process().memory_info().rss - before) / MEGABYTE}
    for _ in range(200 if plugin else 3):
        await insert(memory)
        await asyncio.sleep(0)
    if plugin:
        during, saving = [], asyncio.ensure_future(asyncio.to_thread(timed, memory.db.store.checkpoint))
        while not saving.done():
            during.append(await insert(memory))
            await asyncio.sleep(0.05)
        found |= {"checkpoint": saving.result(), "during": [len(during), median(during), max(during)]}
    return found


async def open_with_keywords(plugin):
    memory = await kit.open_store("bench")
    while plugin and await asyncio.to_thread(memory.db.store._sessions.session.view.words.catch_up):
        pass
    return memory


def inserts(plugin):
    """Apart from `measure`, whose timer would run inside each insert but never inside a bare commit."""

    async def run():
        memory = await open_with_keywords(plugin)
        embedding, whole, bare = time_embedding(memory.db, plugin), [], []
        commits = time_commits(memory.db.store) if plugin else [0]
        with closing(bare_database()) as db:
            for _ in range(200 if plugin else 5):
                whole.append(await insert(memory))
                bare.append(timed(lambda: db.execute("INSERT INTO t VALUES (?)", (b"x" * 2048,))))
        times = {
            "insert": np.subtract(whole, embedding),
            "insert_whole": whole,
            "bare": bare,
            "commit": commits,
        }
        return {name: median(values) for name, values in times.items()}

    warm_up()
    return asyncio.run(run())


def searches(store):
    from usr.plugins.memory_hardening.helpers.store.records import Embedded

    bare, times = faiss.read_index(str(store.path / "index.faiss")), {}
    ways = {
        "bare FAISS": lambda query, words: bare.search(query.vectors, 8),
        "all areas": lambda query, words: store.search(query, 8),
        "95% area": lambda query, words: store.search(query, 8, areas={"main"}),
        "5% area": lambda query, words: store.search(query, 8, areas={"solutions"}),
        "8 keywords": lambda query, words: store.search_words(words, 8),
    }
    for name, search in ways.items():
        queries = [
            (Embedded(store.serving_model(), kit.vector(str(n))[None]), kit.text(n)[:60]) for n in range(40)
        ]
        times[name] = median(timed(lambda query=query, search=search: search(*query)) for query in queries)
    return times


def with_real_model(sizes, plugin):
    """Inserts with MiniLM into stores whose other vectors are random, which changes no cost."""

    async def median_insert(subdir):
        memory = await kit.open_store(subdir)
        times = [(await awaited(memory.insert_text(kit.text(-n) + subdir, {})))[0] for n in range(1, 10)]
        kit.Memory.index.pop(subdir)
        return median(times)

    found = {}
    for size in sizes:
        kit.write_stock_store(subdir := f"real{size}", size)
        if plugin:  # Or it would notice the random vectors, and embed them all again.
            store = kit.area().stores.on_disk()[subdir]
            with store._sessions.locked() as session:
                session.set_state(space=session.view.space.but(checked=True))
            while session.view.words.catch_up():
                pass
        found[size] = asyncio.run(median_insert(subdir))
    return found
