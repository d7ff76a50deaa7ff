"""Where the host keeps its stores."""

import os
from pathlib import Path

from ...store.folder import HOME, INDEX, PICKLE
from .. import a0


def path_of(subdir: str) -> Path:
    return Path(a0.memory().abs_db_dir(subdir))


def listing() -> dict[str, Path]:
    """Unlike the host's own list, this has nested, archived and index-less stores too."""
    found, top = {}, path_of("")
    for parent, folders, files in os.walk(top):
        name = Path(parent).relative_to(top).as_posix()
        if name != "." and not name.startswith("projects/") and {HOME, INDEX, PICKLE} & {*folders, *files}:
            found[name] = Path(parent)
        # Links to folders are not walked into, but one can itself be a store.
        found |= {link: top / link for link in folders if name == "." and (top / link).is_symlink()}
        folders[:] = [folder for folder in folders if folder != HOME]
    projects = path_of("projects/any").parents[2]
    for project in sorted(projects.iterdir()) if projects.is_dir() else ():
        if (path := path_of(f"projects/{project.name}")).is_dir():
            found[f"projects/{project.name}"] = path
    return found
