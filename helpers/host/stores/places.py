"""Where the host keeps its stores."""

from pathlib import Path

from ...store.listing import store_paths
from .. import a0


def path_of(subdir: str) -> Path:
    return Path(a0.memory().abs_db_dir(subdir))


def listing(*, unused: bool = False) -> dict[str, Path]:
    return store_paths(path_of(""), path_of("projects/any").parents[2], unused=unused)
