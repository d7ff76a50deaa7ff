"""Finds the git repositories that the paths in a text point into."""

import os
import re
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from ...core.clock import Clock
from ...core.events import Counted, EventStream
from ...guards.bulkhead import Bulkhead
from ..loop import wait_for
from ..workspace import Workspace

DEPTH = 6
FRESH_SECONDS = 300
MOST_FOLDERS = 50_000
LONGEST_WAIT = 10
SKIPPED = frozenset(
    {"node_modules", "bower_components", "site-packages", "vendor", "venv", "__pycache__", "cache", "target"}
)


def find_repositories(root: Path) -> list[Path]:
    """Breadth first, so that a huge tree costs its deepest repositories and no others."""
    found, waiting = [], deque([(root, 0)])
    for _ in range(MOST_FOLDERS):
        if not waiting:
            break
        folder, depth = waiting.popleft()
        with suppress(OSError), os.scandir(folder) as entries:  # Gone, or not ours to read.
            for entry in entries:
                if entry.name == ".git":
                    found.append(folder)
                elif depth < DEPTH and _is_searched(entry):
                    waiting.append((Path(entry.path), depth + 1))
    return found


class Repositories:
    def __init__(self, clock: Clock, events: EventStream) -> None:
        self._clock = clock
        self._events = events
        self._threads = Bulkhead(clock, events, lambda: 4)
        self._scans: dict[Path, tuple[float, Future[list[Path]]]] = {}

    async def tags(self, workspace: Workspace, text: str) -> list[str]:
        if "/" not in text:
            return []
        names = {
            repository.name
            for root in workspace.folders()
            for repository in await self._index(root)
            if _points_into(text, repository, root)
        }
        project = workspace.project.casefold()
        return [workspace.clean(f"repo:{name}") for name in sorted(names) if name.casefold() != project]

    async def _index(self, root: Path) -> list[Path]:
        now = self._clock()
        started, scan = self._scans.get(root, (now, None))
        if scan is None or (scan.done() and now - started >= FRESH_SECONDS):
            started = now
            scan = self._threads.submit("repositories", str(root), lambda: find_repositories(root))
            self._scans[root] = started, scan
        if not scan.done():
            await wait_for(scan, started + LONGEST_WAIT - now)
        if scan.done():
            return scan.result()
        self._events.emit(Counted("hindsight.counters", "repo_index_late"))
        return []


def _is_searched(entry: os.DirEntry[str]) -> bool:
    return (
        not entry.name.startswith(".") and entry.name not in SKIPPED and entry.is_dir(follow_symlinks=False)
    )


def _points_into(text: str, repository: Path, root: Path) -> bool:
    if repository.name not in text:
        return False
    relative = repository.relative_to(root).as_posix()
    forms = [re.escape(str(repository))]
    if repository != root:
        # A bare word is not a path, though it may be a repository's name.
        forms += [rf"\./{re.escape(relative)}", re.escape(relative) + ("" if "/" in relative else "(?=/)")]
    return bool(re.search(rf"(?<![\w./-])(?:{'|'.join(forms)})(?![\w-]|\.\w)", text))
