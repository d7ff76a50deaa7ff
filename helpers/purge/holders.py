"""The places that a purge only names, because what is in them is the user's to delete."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..hindsight import database
from ..store.details import detail_texts
from ..store.folder import Folder
from ..store.listing import store_paths
from ..store.repair import archive
from ..store.snapshots.destination import is_part_of_snapshots
from ..write import forgotten
from .data import Holder, Purge

_SHOWN = 20
_NOT_SEARCHED = ("hindsight", "packages", forgotten.FILE_NAME)
"""Of our folder: the local server's database, for which its banks are asked; programs; checksums."""


def memories(purge: Purge) -> Iterator[Holder]:
    ids = [
        record.id
        for record in purge.store.all().values()
        if any(map(purge.traces.within, (record.text, *detail_texts(record.metadata))))
    ]
    for key in ids[:_SHOWN]:
        yield Holder("memory", key, f"The memory {key} holds it among other text. Purge that one too.")
    if more := ids[_SHOWN:]:
        yield Holder("memory", ", ".join(more), f"{len(more):,} more memories hold it among other text.")


def stores(purge: Purge) -> Iterator[Holder]:
    usr = purge.site.usr
    for name, path in store_paths(usr / "memory", usr / "projects").items():
        folder = Folder(name, path)
        found = _holding(purge, [*path.glob("*"), *_under(folder.home)])
        # The host's Restore can keep the files that it replaces.
        yield from map(_copy, (file for file in found if ".backup." in Path(file).name))
        found = [file for file in found if ".backup." not in Path(file).name]
        if folder.archived.exists() and (place := archive.locate(folder, purge.store.env)):
            found += _holding(purge, _under(place))
        if found:
            own = path.resolve() == purge.store.path.resolve()
            what = f"still holds it in {', '.join(found)}" if own else "holds it too. Purge it there"
            yield Holder("store", name, f"The store {name} {what}.", found)


def chats(purge: Purge) -> Iterator[Holder]:
    for folder in sorted(purge.site.usr.glob("chats/*")):
        if found := _holding(purge, _under(folder)):
            advice = f"The chat {folder.name} still holds it. Delete that chat."
            yield Holder("chat", folder.name, advice, found)
        elif folder.name in purge.chats:
            advice = (
                f"It came from the chat {folder.name}, which may hold it in other words. Delete that chat."
            )
            yield Holder("chat", folder.name, advice)


def knowledge(purge: Purge) -> Iterator[Holder]:
    usr = purge.site.usr
    for path in _holding(purge, _under(usr / "knowledge", *usr.glob("projects/*/.a0proj/knowledge"))):
        advice = f"This knowledge file holds it, and can bring it back. Take it out of {path}"
        yield Holder("file", path, advice, [path])


def quarantine(purge: Purge) -> Iterator[Holder]:
    return map(_copy, _holding(purge, _under(purge.store.env.policy().quarantine_dir)))


def files(purge: Purge) -> Iterator[Holder]:
    site, policy = purge.site, purge.store.env.policy()
    ours = (path for path in site.data_dir.glob("*") if path.name not in _NOT_SEARCHED)
    logs = site.usr / "logs", site.root / "logs", *site.data_dir.glob("hindsight/*.log")
    paths = _under(policy.archive_dir, *logs, *(path for path in ours if path != policy.quarantine_dir))
    for path in _holding(purge, {path for path in paths if not is_part_of_snapshots(path)}):
        if Path(path).name.startswith(database.FILE_NAME):
            advice = f"Hindsight's outbox still holds it. Do not delete this file, but purge again: {path}"
            yield Holder("file", path, advice, [path])
        else:
            yield _copy(path)


def _copy(path: str) -> Holder:
    return Holder("file", path, f"This copy still holds it, and is yours to delete: {path}", [path])


def _under(*paths: Path) -> list[Path]:
    walked = (step for path in paths for step in os.walk(path))
    return [*paths, *(Path(parent, name) for parent, _, names in walked for name in names)]


def _holding(purge: Purge, paths: Iterable[Path]) -> list[str]:
    def holds(path: Path) -> bool:
        try:
            # Closing a `-shm` file would drop the locks that SQLite has on it. It holds no text.
            return path.is_file() and not path.name.endswith("-shm") and purge.traces.in_file(path)
        except FileNotFoundError:
            return False
        except OSError:
            return True  # Nothing says that it does not.

    return [str(path) for path in sorted(paths) if holds(path)]
