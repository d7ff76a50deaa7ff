"""Which stores an Agent Zero has. Unlike the host's own list, this has nested and archived ones too."""

import os
from pathlib import Path

from .folder import HOME, HOSTS_DATABASE, INDEX, PICKLE

PROJECT_PREFIX = "projects/"
_SIGNS = {HOME, INDEX, PICKLE, HOSTS_DATABASE}


def store_paths(memory: Path, projects: Path, *, unused: bool = False) -> dict[str, Path]:
    """By name, given `usr/memory` and `usr/projects`. `unused` adds the places where a store may be begun."""
    found = {"default": memory / "default"} if unused else {}
    for parent, folders, files in os.walk(memory):
        name = Path(parent).relative_to(memory).as_posix()
        if name == ".":
            # Links to folders are not walked into, but one can itself be a store.
            found |= {top: memory / top for top in folders if unused or (memory / top).is_symlink()}
            found.pop("projects", None)
        elif _SIGNS & {*folders, *files} and not name.startswith(PROJECT_PREFIX):
            found[name] = Path(parent)
        folders[:] = [folder for folder in folders if folder != HOME]
    for meta in projects.glob("*/.a0proj"):
        if unused or (meta / "memory").is_dir():
            found[PROJECT_PREFIX + meta.parent.name] = meta / "memory"
    return dict(sorted(found.items()))
