"""Finds a folder's git repository from its files alone, which is quick enough to do during a turn."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..workspace import Workspace


@dataclass(frozen=True, slots=True)
class Repository:
    root: Path
    """Of this worktree."""
    common: Path
    """The git directory that all of its worktrees share."""

    @property
    def main(self) -> Path:
        """The main worktree. A bare repository stands for itself, unless it is hidden, as `.bare` is."""
        return self.common.parent if self.common.name.startswith(".") else self.common

    @property
    def name(self) -> str:
        return self.main.name or "unknown"


def working_directory(workspace: Workspace) -> Path | None:
    """The project's folder, or without a project the agent's working directory."""
    folders = workspace.folders()
    return folders[-1] if folders else None


def find_repository(directory: Path | None, host_root: Path | None) -> Repository | None:
    """Agent Zero's own checkout, or a backup of its `usr`, lies above every project and belongs to none."""
    if directory is None:
        return None
    directory = directory.resolve()
    ceilings = [(host_root / part).resolve() for part in ("", "usr", "usr/projects")] if host_root else []
    for folder in (directory, *directory.parents):
        if folder in ceilings:
            break
        git = _pointed_to(folder / ".git") or folder / ".git"
        if (git / "HEAD").is_file():
            return Repository(folder, _pointed_to(git / "commondir") or git)
    return None


def _pointed_to(link: Path) -> Path | None:
    if not link.is_file():
        return None
    with link.open("rb") as file:
        target = os.fsdecode(file.readline(4096).replace(b"\0", b"")).removeprefix("gitdir:").strip()
    return (link.parent / target).resolve()
