"""The places that a purge only names, because what is in them is the user's to delete."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..store.listing import store_paths
from ..store.snapshots.destination import is_part_of_snapshots
from .data import Holder, Purge

_SHOWN = 20
_NOT_SEARCHED = ("hindsight", "packages")
"""Of our folder: installed programs, and the local server's database, for which its banks are asked."""


def memories(purge: Purge) -> Iterator[Holder]:
    ids = [record.id for record in purge.store.all().values() if purge.traces.within(record.text)]
    for key in ids[:_SHOWN]:
        yield Holder("memory", key, f"The memory {key} holds it among other text. Purge that one too.")
    if more := ids[_SHOWN:]:
        yield Holder("memory", ", ".join(more), f"{len(more):,} more memories hold it among other text.")


def stores(purge: Purge) -> Iterator[Holder]:
    usr = purge.site.usr
    for name, path in store_paths(usr / "memory", usr / "projects").items():
        found = _holding(purge, [*path.glob("*"), *path.glob(".hardening/*")])
        # The host's Restore can keep the files that it replaces.
        yield from map(copy, (file for file in found if ".backup." in Path(file).name))
        if found := [file for file in found if ".backup." not in Path(file).name]:
            own = path.resolve() == purge.store.path.resolve()
            what = f"still holds it in {', '.join(found)}" if own else "holds it too. Purge it there"
            yield Holder("store", name, f"The store {name} {what}.", found)


def chats(purge: Purge) -> Iterator[Holder]:
    for folder in sorted(purge.site.usr.glob("chats/*")):
        if found := _holding(purge, _under(folder)):
            advice = f"The chat {folder.name} still holds it. Delete that chat."
            yield Holder("chat", folder.name, advice, found)


def files(purge: Purge) -> Iterator[Holder]:
    site, policy = purge.site, purge.store.env.policy()
    folders = [
        *(policy.quarantine_dir, policy.archive_dir, site.usr / "knowledge", site.usr / "logs"),
        *(site.root / "logs", *site.usr.glob("projects/*/.a0proj/knowledge")),
        *(path for path in site.data_dir.glob("*") if path.name not in _NOT_SEARCHED),
    ]
    paths = {path for folder in folders for path in _under(folder) if not is_part_of_snapshots(path)}
    return map(copy, _holding(purge, paths))


def copy(path: str) -> Holder:
    return Holder("file", path, f"This copy still holds it, and is yours to delete: {path}", [path])


def _under(path: Path) -> list[Path]:
    return [path, *(Path(parent, name) for parent, _, names in os.walk(path) for name in names)]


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
