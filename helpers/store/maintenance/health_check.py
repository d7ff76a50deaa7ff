"""The periodic check of the files of every store on disk."""

from contextlib import suppress
from typing import Any

from ...core.events import Counted, Problem, Recovered
from ...core.settings import Settings
from ..errors import StoreError
from ..folder import INDEX, Folder, stamp
from ..ledger.history import DAY
from ..repair.health import FileHealth, check_files
from ..store import Store
from ..stores import Stores


class HealthCheck:
    def __init__(self, stores: Stores) -> None:
        self._stores, self._env = stores, stores.env
        self._seen: dict[Store, tuple[object, FileHealth]] = {}
        self.health: dict[str, FileHealth] = {}
        self.report: dict[str, Any] = _report(None, [])

    def run(self, settings: Settings) -> None:
        """Switched off, it reports nothing, but still catches up checkpoints that a kill left behind."""
        found, results, reports = {}, [], settings.faiss_health_enabled
        for name, store in self._stores.on_disk().items():
            with self._stores.maintenance("store health") as allowed:
                if not allowed:
                    return
                found[name] = health = self._check_and_flush(store)
                if reports:
                    results.append(self._judge(name, store, health, settings))
        self.health, self.report = found, _report(self._env.now() if reports else None, results)

    def _check_and_flush(self, store: Store) -> FileHealth:
        try:
            health = self._check_files(store)
            if (health.behind or health.changed_outside) and not health.damage and not store.is_loaded:
                store._sessions.flush()
                health = self._check_files(store)
        except StoreError as error:
            return FileHealth(exists=False, damage=str(error))
        return health

    def _check_files(self, store: Store) -> FileHealth:
        folder, hashed = store._sessions.folder, {}
        # Before taking the lock, or a load would wait for it. Under the lock, a failure comes again.
        with suppress(OSError):
            if not store.is_loaded and (stamps := _stamps(folder)) != self._seen.get(store, (None,))[0]:
                hashed[stamps] = folder.fingerprints()
        with store._sessions.locked_as_is() as session:
            if session:  # Its files are watched already.
                index = stamp(folder.path / INDEX) or (0, 0, 0)
                intact = None if session.outside_change() or session.refusal else True
                return FileHealth(bool(index[1]), index[1], index[2] / 1e9 or None, intact)
            if (stamps := _stamps(folder)) != self._seen.get(store, (None,))[0]:
                self._seen[store] = (stamps, check_files(folder, hashed.get(stamps)))
            return self._seen[store][1]

    def _judge(self, name: str, store: Store, health: FileHealth, settings: Settings) -> dict[str, Any]:
        age = health.written_at and max(0.0, self._env.now() - health.written_at) / DAY
        stale, warning = bool(age and age > settings.faiss_health_max_age_days), health.damage
        least = settings.faiss_health_min_size_bytes
        if not warning and health.exists and health.size_bytes < least:
            warning = f"{INDEX} is smaller than {least:,} bytes: the store may be empty"
        elif not warning and stale:
            warning = f"nothing was saved for {age:,.0f} days"
        if health.damage:
            mends = self._env.policy().auto_recover and not health.newer_format
            message = f"Memory store '{name}': {health.damage.rstrip('.')}."
            message += " It will be repaired when it is next opened." if mends else ""
            self._env.events.emit(Problem("store_damaged", name, "A memory store needs attention", message))
            self._env.events.emit(Counted("telemetry.counters", "health_warnings"))
        else:
            self._env.events.emit(Recovered("store_damaged", name))
        return {
            "subdir": name,
            "path": str(store.path / INDEX),
            "exists": health.exists,
            "size_bytes": health.size_bytes,
            "age_days": age,
            "hash_ok": health.hash_ok,
            "warning": warning,
            "stale": stale,
        }


def _stamps(folder: Folder) -> tuple[object, ...]:
    return folder.stamps(), *map(stamp, (folder.ledger, folder.wal, folder.archived))


def _report(checked_at: float | None, results: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "checked_at": checked_at,
        "count": len(results),
        "warning_count": sum(bool(result["warning"]) for result in results),
        "stale_count": sum(result["stale"] for result in results),
        "results": results,
    }
