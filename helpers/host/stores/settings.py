"""The global settings, in the terms of the store layer."""

from pathlib import Path

from ...core.events import Problem, Recovered
from ...core.features import SETTINGS
from ...core.settings import Settings
from ...runtime import Runtime
from ...store.environment import StorePolicy
from ...store.maintenance.health_check import Limits
from ...store.maintenance.loaded_stores import Eviction
from .. import a0

_FOLDERS = ("auto_recover_quarantine_dir", "quarantine_archive_dir")


def eviction(settings: Settings) -> Eviction | None:
    limits = (settings.index_gc_interval_sec, settings.index_gc_idle_min * 60, settings.index_gc_max_entries)
    return Eviction(*limits) if settings.index_gc_enabled else None


def limits(settings: Settings) -> Limits | None:
    found = Limits(settings.faiss_health_min_size_bytes, settings.faiss_health_max_age_days)
    return found if settings.faiss_health_enabled else None


class Policies:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._cached: tuple[Settings, StorePolicy] | None = None

    def __call__(self) -> StorePolicy:
        settings = self._runtime.settings()
        if self._cached is None or self._cached[0] is not settings:
            quarantine, archive = (self._folder(settings, key)[0] for key in _FOLDERS)
            policy = StorePolicy(
                quarantine,
                archive,
                StorePolicy.under(self._runtime.root).embedding_cache_dir,
                auto_recover=settings.auto_recover_enabled,
                history_retention_days=settings.history_retention_days,
                swap_enabled=settings.embedding_swap_enabled,
                swap_shadow_requests=settings.embedding_swap_shadow_requests,
                swap_consensus_min=settings.embedding_swap_consensus_min,
                write_checksum=hasattr(a0.memory().Memory, "_write_index_hash"),
            )
            self._cached = (settings, policy)
        return self._cached[1]

    def _folder(self, settings: Settings, key: str) -> tuple[Path, str | None]:
        """The folder to use, and what is wrong with the configured one."""
        root, value, default = self._runtime.root.resolve(), getattr(settings, key), SETTINGS[key].default
        path = (root / value.replace("\0", "")).resolve()
        # The host would list a folder under usr/memory as a store, and purge searches these folders whole.
        if path.is_relative_to(root / "usr/memory") or (root / "usr/memory").is_relative_to(path):
            return root / default, f"{key} must be a folder of its own, outside usr/memory; using {default}."
        if path.is_relative_to(root / "tmp"):
            return path, f"{key} is under tmp/, which is not backed up and is lost with the container."
        return path, None

    def warn_of_bad_folders(self) -> None:
        for key in _FOLDERS:
            complaint = self._folder(self._runtime.settings(), key)[1]
            title = "A folder setting needs a look"
            self._runtime.events.emit(
                Problem("store_folder", key, title, complaint)
                if complaint
                else Recovered("store_folder", key)
            )
