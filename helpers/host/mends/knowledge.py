"""Patches on the import of knowledge files."""

import glob
from collections.abc import Sequence
from contextvars import ContextVar
from inspect import unwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from ...core.events import Problem, log
from ...core.outcomes import PlainError, Unavailable
from .. import a0
from ..registry import Function, Patch
from .mend import Mend, memory_class

if TYPE_CHECKING:
    from ...app.plugin import Plugin

SUFFIXES = (".txt", ".pdf", ".csv", ".html", ".json", ".md")
FILES_NAMED = 10


class ProjectIsolation(Mend):
    name = "project_isolation"

    def patches(self) -> Sequence[Patch]:
        def unfit(module: Any) -> str | None:
            shared: list[str] = []
            unwrap(module.get_knowledge_subdirs_by_memory_subdir)("projects/probe", shared)
            return None if shared else "the host no longer adds to the agent's own list"

        return (self.patch(a0.memory, unfit, get_knowledge_subdirs_by_memory_subdir=self._own_copy),)

    def _own_copy(self, original: Function) -> Function:
        def knowledge_subdirs(memory_subdir: str, default: list[str], *args: Any, **kwargs: Any) -> Any:
            # The list may have gained projects before the plugin started.
            projects = Path(a0.module("helpers.projects").get_projects_parent_folder())
            own = [folder for folder in default if not Path(folder).is_relative_to(projects)]
            self.count(amount=int(memory_subdir.startswith("projects/") or own != default))
            return original(memory_subdir, own, *args, **kwargs)

        return knowledge_subdirs


class _Import:
    def __init__(self) -> None:
        self.manifest: dict[str, Any] = {}
        self.failed: dict[str, str] = {}


_import: ContextVar[_Import | None] = ContextVar("memory_hardening.import", default=None)


class KnowledgeImport(Mend):
    name = "knowledge_import"

    def __init__(self, plugin: "Plugin") -> None:
        super().__init__(plugin)
        self._imported: WeakSet[Any] = WeakSet()
        plugin.guards.loading.is_half_loaded = self._lacks_knowledge

    def patches(self) -> Sequence[Patch]:
        def importer() -> Any:
            return a0.module("plugins._memory.helpers.knowledge_import")

        def unfit(memory: Any) -> str | None:
            has_folders = hasattr(a0.memory(), "get_knowledge_subdirs_by_memory_subdir")
            return None if has_folders else "this host finds its knowledge folders in another way"

        return (
            self.patch(
                memory_class,
                unfit,
                get=self._getting,
                preload_knowledge=self._preloading,
                insert_documents=self._inserting,
            ),
            self.patch(importer, optional=True, load_knowledge=self._reading),
        )

    def _lacks_knowledge(self, db: Any) -> bool:
        """The dashboard opens a store without importing, and the host then takes it for loaded."""
        return self.is_on and db not in self._imported and self.plugin.registry.is_applied(self.name)

    def _getting(self, original: Function) -> Function:
        async def get(agent: a0.Agent, *args: Any, **kwargs: Any) -> Any:
            memory = await original(agent, *args, **kwargs)
            # Each turn begins by asking for its store in the loader, so no other caller needs to wait here.
            if self.plugin.guards.loading.is_loader() and self._lacks_knowledge(memory.db):
                self.count()
                scope, folders = memory.memory_subdir, list(agent.config.knowledge_subdirs or [])
                await memory.preload_knowledge(
                    None, a0.memory().get_knowledge_subdirs_by_memory_subdir(scope, folders), scope
                )
            return memory

        return get

    def _preloading(self, original: Function) -> Function:
        async def preload_knowledge(memory: Any, *args: Any, **kwargs: Any) -> Any:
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

    def _inserting(self, original: Function) -> Function:
        async def insert_documents(memory: Any, docs: list[Any], *args: Any, **kwargs: Any) -> Any:
            run = _import.get()
            file = (
                next((name for name, entry in run.manifest.items() if entry.get("documents") is docs), None)
                if run
                else None
            )
            try:
                return await original(memory, docs, *args, **kwargs)
            except PlainError as error:
                if not (run and file):
                    raise
                run.failed[file] = (
                    "the embedder is unavailable" if isinstance(error, Unavailable) else str(error)
                )
                run.manifest[file]["checksum"] = ""
                return []

        return insert_documents

    def _report(self, scope: str, failed: dict[str, str]) -> None:
        if not failed:
            return
        self.count("files_failed", len(failed))
        named = "; ".join(
            f"{Path(file).name} ({why.rstrip('.')})" for file, why in list(failed.items())[:FILES_NAMED]
        )
        more = f" and {len(failed) - FILES_NAMED} more" if len(failed) > FILES_NAMED else ""
        message = f"{scope}: not imported: {named}{more}. Mend these files, then re-index knowledge."
        self.plugin.events.emit(
            Problem("knowledge_files", scope, "Some knowledge was not imported", message, passing=True)
        )


def _files_in(folder: str, options: dict[str, Any]) -> list[str]:
    """The files that the host's importer looks at, named as it names them."""
    pattern = f"{folder.rstrip('/')}/{options.get('filename_pattern', '**/*')}"
    found = glob.glob(pattern, recursive=options.get("recursive", True))  # noqa: PTH207
    return [file for file in found if file.lower().endswith(SUFFIXES) and Path(file).is_file()]
