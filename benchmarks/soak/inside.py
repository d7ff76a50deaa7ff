"""Functions that run inside the host. Each travels alone, so each has its own imports."""


async def memorizing_messages():
    """Run it on the loop `Background`. It asks the loop, not the plugin, whose word is under test."""
    import asyncio

    messages = []
    for task in asyncio.all_tasks():
        call = frame.f_locals if (frame := task.get_coro().cr_frame) else {}
        if getattr(call.get("func"), "__name__", "") == "memorize":
            messages.append(call["args"][0].user_message.output_text())
    return messages


def kept_in_ram():
    """What the disk has refused so far: the histories of memorize jobs, and lines for Hindsight."""
    from inspect import getclosurevars

    from helpers import kvp

    plugin = kvp.get_runtime("memory_hardening.plugin")
    [writes_area] = [area for area in plugin._areas if type(area).__name__ == "WriteArea"]
    jobs = writes_area._jobs._queue._unwritten.copy().values()
    histories = [job.history for job in jobs if job and job.kind == "fragments"]
    writes = [getclosurevars(write).nonlocals for write in plugin.hindsight.backend.backlog._writes.copy()]
    return histories, [write["line"].text for write in writes if "line" in write]


def fail_disk(paths, spare_reads, share):
    """A `share` of 0 heals it. See store_inside/failing_io.c."""
    import ctypes

    shim = ctypes.CDLL(None)
    ctypes.c_long.in_dll(shim, "fail_at").value = -1
    if share:
        (ctypes.c_char * 256).in_dll(shim, "failing_paths").value = paths.encode()
        for name, value in {"spare_reads": spare_reads, "fail_every": round(1 / share), "fail_at": 0}.items():
            ctypes.c_long.in_dll(shim, name).value = value


def install_or_remove_neighbour():
    """Through the host's installer, which then purges `usr.plugins`. Says whether ours went."""
    import sys
    import zipfile

    from plugins._plugin_installer.helpers.install import install_from_zip

    from helpers import files, plugins

    ours = "usr.plugins.memory_hardening.helpers.host.entry"
    __import__(ours)
    before = sys.modules.get(ours)
    if plugins.find_plugin_dir("neighbour"):
        plugins.uninstall_plugin("neighbour")
    else:
        with zipfile.ZipFile(path := files.get_abs_path("tmp/neighbour.zip"), "w") as archive:
            archive.writestr("neighbour/plugin.yaml", "name: neighbour\ntitle: Neighbour\nversion: 1.0.0\n")
            archive.writestr("neighbour/hooks.py", "def install():\n    pass\n")
        install_from_zip(path)
    return sys.modules.get(ours) is not before


def give_executor_threads_their_loops():
    """Stock embeds on these threads, and each makes a loop for good the first time that it does."""
    import asyncio
    import time
    from concurrent.futures import wait

    from helpers.defer import EventLoopThread

    def make_loop():
        asyncio.get_event_loop()
        time.sleep(0.5)

    pools = [thread.loop._default_executor for thread in EventLoopThread._instances.values()]
    wait([pool.submit(make_loop) for pool in pools if pool for _ in range(pool._max_workers)])


def fill_tokenizer_caches(text):
    """tiktoken has 128 caches of about 0.4 MB, and picks one by the thread's number."""
    import threading

    from helpers.tokens import approximate_tokens

    for _ in range(1000):
        thread = threading.Thread(target=approximate_tokens, args=(text,))
        thread.start()
        thread.join()


def census():
    import ctypes
    import gc
    import os
    import sys
    import threading
    from collections import Counter
    from pathlib import Path

    import psutil

    gc.collect()
    libc = ctypes.CDLL(None)
    libc.malloc_trim(0)  # What the allocator merely keeps for later is no leak.
    libc.mallinfo2.restype = type("Info", (ctypes.Structure,), {"_fields_": [("all", ctypes.c_size_t * 10)]})
    _, _, _, _, mapped, _, _, in_use, _, _ = libc.mallinfo2().all
    memory = psutil.Process().memory_info()
    peers = {str(c.fd): f"{c.status} {c.raddr.port}" for c in psutil.Process().net_connections() if c.raddr}
    links = [peers.get(link.name) or os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    # A loaded store opens its `head` at its first write, so whether it has is chance.
    for head in {link.removesuffix("lock") + "head" for link in links if link.endswith("/lock")} & set(links):
        links.remove(head)
    return {
        "threads": [thread.name for thread in threading.enumerate()],
        "native_threads": psutil.Process().num_threads(),
        "descriptors": [link.rpartition("/")[2].partition(":[")[0] for link in links],
        "objects": Counter(type(thing).__qualname__ for thing in gc.get_objects()),
        "megabytes": (memory.rss - memory.shared) / 2**20,
        "allocated_megabytes": (mapped + in_use) / 2**20,
        "blocks": sys.getallocatedblocks(),
    }


async def read_store(subdir):
    """Each id and text, with its vector if stock serves the store."""
    from plugins._memory.helpers.memory import Memory, MyFaiss

    db = (await Memory.get_by_subdir(subdir, preload_knowledge=False)).db
    rows = db.index_to_docstore_id.items() if isinstance(db, MyFaiss) else ()
    vectors = {key: db.index.reconstruct(row) for row, key in rows}
    return [(key, document.page_content, vectors.get(key)) for key, document in db.get_all_docs().items()]
