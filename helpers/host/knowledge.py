"""Patches on the import of knowledge files."""

import asyncio
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from ..core.events import EventStream, Problem, log
from ..core.origin import caused_by
from ..core.outcomes import PlainError, Unavailable
from . import a0
from .hot_patches import HotPatches
from .knowledge_files import Place, Sources, Stamps, stamp
from .registry import Function, Patch

NAME = "knowledge_import"
FAULT = "Imported knowledge cannot be told from memories in a store's history."
FILES_NAMED = 10
POLL_SECONDS = 0.05


@dataclass
class _Import:
    sources: Sources = field(default_factory=Sources)
    manifest: dict[str, Any] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    outdated: dict[str, list[str]] = field(default_factory=dict)
    """By file, the ids that go once its new text is in. The host would delete them first."""


_import: ContextVar[_Import | None] = ContextVar("memory_hardening.import", default=None)
_at_rest: ContextVar[Stamps | None] = ContextVar("memory_hardening.at_rest", default=None)


def skip_file(docs: list[Any], error: PlainError) -> list[str] | None:
    """If `docs` are a knowledge file's, note that it failed, and give the ids that it keeps meanwhile."""
    run = _import.get() or _Import()
    for file, entry in run.manifest.items():
        if entry.get("documents") is docs:
            run.failed[file] = str(error)
            if isinstance(error, Unavailable):
                run.failed[file] = "it waits for the embedder"
                run.sources.owed.add(file)
            entry["checksum"] = ""
            return run.outdated.pop(file, [])
    return None


class Knowledge:
    def __init__(self, patches: HotPatches, events: EventStream) -> None:
        self._patches, self._events = patches, events
        self._imported: WeakKeyDictionary[Any, Sources] = WeakKeyDictionary()
        self._running: dict[str, _Import] = {}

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

    @property
    def has_imported(self) -> bool:
        return bool(self._imported)

    def sources_of(self, scope: str, db: Any) -> Sources | None:
        """What the store's last import read. None while one runs."""
        return None if scope in self._running else self._imported.get(db)

    async def import_changes(self, memory: Any, sources: Sources, at_rest: Stamps) -> None:
        """A file that is no longer as in `at_rest` is being written, and is left for the next time."""
        if self._patches.is_on(NAME):
            _at_rest.set(at_rest)
            await memory.preload_knowledge(None, list(sources.subdirs), memory.memory_subdir)
            self._patches.count(NAME, 1, "refreshed")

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
                scope = memory.memory_subdir
                run = _Import(Sources(list(args[1] if len(args) > 1 else kwargs.get("kn_dirs", ()))))
                # Two at once would each add a new file. They come from several event loops.
                while self._running.setdefault(scope, run) is not run:
                    await asyncio.sleep(POLL_SECONDS)
                # Even if it fails: the next attempt is at the next load, or change of a file.
                self._imported[memory.db] = run.sources
                token = _import.set(run)
                try:
                    try:
                        return await original(memory, *args, **kwargs)
                    finally:
                        replaced = (ids for file, ids in run.outdated.items() if run.manifest[file]["ids"])
                        if outdated := [key for ids in replaced for key in ids]:
                            await memory.delete_documents_by_ids(outdated)
                except Exception as error:
                    # The store itself is open and can be searched, so this is no failure of its load.
                    log.warning("The knowledge import failed", exc_info=error)
                    run.failed["the remaining files"] = f"{type(error).__name__}; the console has the details"
                    return None
                finally:
                    _import.reset(token)
                    del self._running[scope]
                    self._report(scope, run.failed)

        return preload_knowledge

    def _reading(self, original: Function) -> Function:
        def load_knowledge(
            log_item: Any, knowledge_dir: str, index: dict[str, Any], *args: Any, **kwargs: Any
        ) -> Any:
            if not (run := _import.get()):
                return original(log_item, knowledge_dir, index, *args, **kwargs)
            place = Place(
                knowledge_dir, kwargs.get("filename_pattern", "**/*"), kwargs.get("recursive", True)
            )
            files = run.sources.add(place)
            while run.outdated:  # The host calls this for each folder, and can change its mind about a file.
                file, ids = run.outdated.popitem()
                index[file]["ids"] = ids
            run.manifest = index = original(log_item, knowledge_dir, index, *args, **kwargs)
            for file in files:
                entry = index.get(file, {})
                if entry.get("state") != "original" and not _is_read(entry):
                    run.failed[file] = "it cannot be read"
                    _put_off(entry)
            if (at_rest := _at_rest.get()) is not None:
                for file in {*files, *index}:
                    if stamp(file) != at_rest.get(file):
                        _put_off(index.get(file, {}))
                        run.failed.pop(file, None)
                        run.sources.look_again_at(file)
            for file, entry in index.items():
                if _is_read(entry) and entry["documents"]:
                    run.outdated[file], entry["ids"] = entry.get("ids", []), []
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
        message = f"{scope}: not imported: {named}{more}. A file is read again when it changes."
        self._events.emit(
            Problem("knowledge_files", scope, "Some knowledge was not imported", message, passing=True)
        )


def _is_read(entry: dict[str, Any]) -> bool:
    return entry.get("state") == "changed" and "documents" in entry


def _put_off(entry: dict[str, Any]) -> None:
    """What the file held before stays, and with no checksum it is read again next time."""
    entry.update(state="original", checksum="")
