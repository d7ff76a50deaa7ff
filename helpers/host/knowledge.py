"""Patches on the import of knowledge files."""

import glob
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakSet

from ..core.events import EventStream, Problem, log
from ..core.origin import caused_by
from ..core.outcomes import PlainError, Unavailable
from . import a0
from .hot_patches import HotPatches
from .registry import Function, Patch

NAME = "knowledge_import"
FAULT = "Imported knowledge cannot be told from memories in a store's history."
SUFFIXES = (".txt", ".pdf", ".csv", ".html", ".json", ".md")
FILES_NAMED = 10


@dataclass
class _Import:
    manifest: dict[str, Any] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)


_import: ContextVar[_Import | None] = ContextVar("memory_hardening.import", default=None)


def skip_file(docs: list[Any], error: PlainError) -> bool:
    """If `docs` are a knowledge file's, note that it failed, so that the import goes on with the next."""
    run = _import.get() or _Import()
    for file, entry in run.manifest.items():
        if entry.get("documents") is docs:
            run.failed[file] = "the embedder is unavailable" if isinstance(error, Unavailable) else str(error)
            entry["checksum"] = ""
            return True
    return False


class Knowledge:
    def __init__(self, patches: HotPatches, events: EventStream) -> None:
        self._patches, self._events = patches, events
        self._imported: WeakSet[Any] = WeakSet()

    def patches(self) -> Sequence[Patch]:
        importer, wrap = partial(a0.module, "plugins._memory.helpers.knowledge_import"), self._patches.wrap
        return (
            Patch(
                "knowledge_origin",
                FAULT,
                a0.memory_class,
                {"preload_knowledge": self._preload},
                optional=True,
            ),
            wrap(NAME, importer, optional=True, load_knowledge=self._reading),
            wrap("project_isolation", a0.memory, get_knowledge_subdirs_by_memory_subdir=self._own_copy),
        )

    def is_missing_from(self, db: Any) -> bool:
        """The dashboard opens a store without importing, and the host then takes it for loaded."""
        return db not in self._imported and self._patches.is_on(NAME)

    async def import_if_missing(self, agent: a0.Agent, memory: Any) -> None:
        if self.is_missing_from(memory.db):
            self._patches.count(NAME)
            scope, own = memory.memory_subdir, list(agent.config.knowledge_subdirs or [])
            await memory.preload_knowledge(
                None, a0.memory().get_knowledge_subdirs_by_memory_subdir(scope, own), scope
            )

    def _own_copy(self, original: Function) -> Function:
        def knowledge_subdirs(memory_subdir: str, default: list[str], *args: Any, **kwargs: Any) -> Any:
            # The list may have gained projects before the plugin started.
            projects = Path(a0.module("helpers.projects").get_projects_parent_folder())
            own = [folder for folder in default if not Path(folder).is_relative_to(projects)]
            self._patches.count("project_isolation", memory_subdir.startswith("projects/") or own != default)
            return original(memory_subdir, own, *args, **kwargs)

        return knowledge_subdirs

    def _preload(self, original: Function) -> Function:
        async def preload_knowledge(memory: Any, *args: Any, **kwargs: Any) -> Any:
            with caused_by("knowledge", chat=""):
                if not self._patches.is_on(NAME):
                    return await original(memory, *args, **kwargs)
                self._imported.add(memory.db)  # Even if it fails: the next attempt is at the next load.
                token = _import.set(run := _Import())
                try:
                    return await original(memory, *args, **kwargs)
                except Exception as error:
                    # The store itself is open and can be searched, so this is no failure of its load.
                    log.warning("The knowledge import failed", exc_info=error)
                    run.failed["the remaining files"] = f"{type(error).__name__}; the console has the details"
                    return None
                finally:
                    _import.reset(token)
                    self._report(memory.memory_subdir, run.failed)

        return preload_knowledge

    def _reading(self, original: Function) -> Function:
        def load_knowledge(
            log_item: Any, knowledge_dir: str, index: dict[str, Any], *args: Any, **kwargs: Any
        ) -> Any:
            index = original(log_item, knowledge_dir, index, *args, **kwargs)
            if run := _import.get():
                run.manifest = index
                for file in _files_in(knowledge_dir, kwargs):
                    entry = index.get(file, {})
                    if entry.get("state") != "original" and not (
                        entry.get("state") == "changed" and "documents" in entry
                    ):
                        run.failed[file] = "it cannot be read"
                        # What it held before stays, and with no checksum it is read again next time.
                        entry.update(state="original", checksum="")
            return index

        return load_knowledge

    def _report(self, scope: str, failed: dict[str, str]) -> None:
        if not failed:
            return
        self._patches.count(NAME, len(failed), "files_failed")
        named = "; ".join(
            f"{Path(file).name} ({why.rstrip('.')})" for file, why in list(failed.items())[:FILES_NAMED]
        )
        more = f" and {len(failed) - FILES_NAMED} more" if len(failed) > FILES_NAMED else ""
        message = f"{scope}: not imported: {named}{more}. Mend these files, then re-index knowledge."
        self._events.emit(
            Problem("knowledge_files", scope, "Some knowledge was not imported", message, passing=True)
        )


def _files_in(folder: str, options: dict[str, Any]) -> list[str]:
    """The files that the host's importer looks at, named as it names them."""
    pattern = f"{folder.rstrip('/')}/{options.get('filename_pattern', '**/*')}"
    found = glob.glob(pattern, recursive=options.get("recursive", True))  # noqa: PTH207
    return [file for file in found if file.lower().endswith(SUFFIXES) and Path(file).is_file()]
