"""Functions that run inside the host. Each travels alone, so each has its own imports."""


async def hold(name, subdir="default"):
    """Keep a `Memory`, as a memorize job does across its model calls."""
    from plugins._memory.helpers.memory import Memory

    from helpers import kvp

    kvp.set_runtime(name, await Memory.get_by_subdir(subdir, preload_knowledge=False))


async def insert_through(name, text):
    from helpers import kvp

    return await kvp.get_runtime(name).insert_text(text, {})


async def insert(subdir, text):
    from plugins._memory.helpers.memory import Memory

    return await (await Memory.get_by_subdir(subdir, preload_knowledge=False)).insert_text(text, {})


async def delete(*ids):
    from plugins._memory.helpers.memory import Memory

    await (await Memory.get_by_subdir("default")).delete_documents_by_ids(list(ids))


async def edit(key, text, give_up_after=None):
    import asyncio

    from langchain_core.documents import Document
    from plugins._memory.helpers.memory import Memory

    memory = await Memory.get_by_subdir("default")
    update = memory.update_documents([Document(text, metadata={"id": key, "area": "main"})])
    await asyncio.wait_for(update, give_up_after)


async def replace(key, text):
    """As a consolidation commits its decision."""
    from langchain_core.documents import Document
    from plugins._memory.helpers.memory import Memory

    from usr.plugins.memory_hardening.helpers.host.write import consolidation

    memory = await Memory.get_by_subdir("default")
    [old] = memory.db.get_by_ids([key])
    consolidation._replaced.set({key: old.page_content})
    await memory.insert_documents([Document(text)])


def hold_up_next_write():
    """Between its embedding and its commit, until `let_go`."""
    import asyncio

    from plugins._memory.helpers.memory import Memory

    from helpers import kvp

    embedding = Memory.index["default"].embedding

    async def documents(texts):
        del embedding.documents
        embedded = await embedding.documents(texts)
        kvp.set_runtime("held up", True)
        while kvp.get_runtime("held up"):
            await asyncio.sleep(0.05)
        return embedded

    embedding.documents = documents


async def write_unsaved(name, text, remove):
    """The first half of a write by stock, through a `Memory` that `hold` kept."""
    from langchain_core.documents import Document

    from helpers import kvp

    db = kvp.get_runtime(name).db
    await (
        db.adelete([remove])
        if remove
        else db.aadd_documents([Document(text, metadata={"id": "k"})], ids=["k"])
    )


def save(name, slowly=False):
    """`slowly` pauses with the pickle empty, as it is for a moment in every save."""
    import time
    from pathlib import Path

    from plugins._memory.helpers.memory import abs_db_dir

    from helpers import kvp

    memory = kvp.get_runtime(name)
    save_local = memory.db.save_local

    def pausing(*arguments, **options):
        Path(abs_db_dir("default"), "index.pkl").write_bytes(b"")
        kvp.set_runtime("held up", True)
        time.sleep(3)
        save_local(*arguments, **options)

    if slowly:
        memory.db.save_local = pausing
    memory._save_db()


def is_held_up():
    from helpers import kvp

    return kvp.get_runtime("held up")


def let_go():
    from helpers import kvp

    kvp.set_runtime("held up", False)


async def search(query, subdir="default"):
    """By vector alone, or the name of the error."""
    from plugins._memory.helpers.memory import Memory

    memory = await Memory.get_by_subdir(subdir, preload_knowledge=False)
    try:
        found = await memory.db.asearch(query, "similarity_score_threshold", k=1, score_threshold=0.8)
    except Exception as error:
        return type(error).__name__
    return [doc.page_content for doc in found]


def reload():
    from plugins._memory.helpers import memory

    memory.reload()


def fail_next_load():
    from plugins._memory.helpers.memory import Memory

    initialize = vars(Memory)["initialize"]

    def failing(*_):
        Memory.initialize = initialize
        raise OSError("the disk is away")

    Memory.initialize = staticmethod(failing)
    Memory.index.clear()


def loaded():
    from plugins._memory.helpers.memory import Memory

    return {subdir: type(db).__name__ for subdir, db in Memory.index.copy().items()}


async def die_in_the_next_save(text):
    """Insert, and SIGKILL the host as it opens a pickle to write it."""
    import asyncio
    import os
    import signal
    import sys

    from plugins._memory.helpers.memory import Memory

    def watch(event, arguments):
        if event == "open" and str(arguments[0]).endswith("index.pkl") and "w" in str(arguments[1]):
            os.kill(os.getpid(), signal.SIGKILL)

    memory = await Memory.get_by_subdir("default")
    sys.addaudithook(watch)
    await memory.insert_text(text, {})
    await asyncio.sleep(60)


async def back_up():
    from helpers import files
    from helpers.backup import BackupService

    return await BackupService().create_backup([files.get_abs_path("usr/memory/**")], [])


async def restore(archive):
    import shutil
    from types import SimpleNamespace

    from helpers.backup import BackupService

    upload = SimpleNamespace(save=lambda target: shutil.copy(archive, target))
    return (await BackupService().restore_backup(upload))["errors"]
