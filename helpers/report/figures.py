"""The live figures on each feature's card, picked from `stats`."""

from collections.abc import Mapping
from typing import Any

from ..core.features import FEATURES

MOST = 4
_ENDINGS = {"done": "ok", "empty": "no_results", "failed": "failed"}


def _counted(action: str, **outcomes: str) -> dict[str, str]:
    """By label, the counter of each outcome of one of Hindsight's actions."""
    return {label: f"hindsight.counters.{action}_{outcome}" for label, outcome in outcomes.items()}


# Label to dotted path. `#path` counts entries, `*` sums over them, and the last name gives the unit.
_PICKED = {
    "master": {
        "uptime": "telemetry.uptime_sec",
        "internal errors": "telemetry.counters.internal_errors",
    },
    "recall_wait_guard": {
        "timeouts caught": "recall_wait_guard.timeouts_caught",
        "errors caught": "recall_wait_guard.errors_caught",
        "used late": "telemetry.counters.recall_late_used",
    },
    "watchdog": {"running": "#watchdogs", "cancelled": "telemetry.counters.stuck_tasks_cancelled"},
    "breaker": {"state": "breaker.state", "recent failures": "breaker.failure_count_in_window"},
    "per_subdir_breaker": {
        "stores": "#per_subdir_breaker",
        "times opened": "breakers_opened.*",
        "recalls skipped": "telemetry.counters.recall_skipped_breaker",
    },
    "rate_limiter": {"allowed": "rate_limiter.stats.allowed", "throttled": "rate_limiter.stats.throttled"},
    "reranker": {
        "reranked": "reranker.reranked",
        "fell back": "reranker.fell_back",
        "breaker opened": "breakers_opened.reranker",
    },
    "bulkhead": {
        "waiting": "bulkhead.lanes.*.waiting",
        "abandoned": "bulkhead.abandoned",
        "refused": "bulkhead.refused",
    },
    "memorize_watchdog": {name: f"memorize.{name}" for name in ("succeeded", "failed", "slow")},
    "memorize_canceller": {
        "cancelled": "memorize_canceller.stats.cancelled_cooperative",
        "blocked workers": "#memorize_canceller.stuck_threads",
    },
    "memorize_queue": {name: f"memorize.{name}" for name in ("queued", "retried", "dropped")},
    "history_clamp": {"prompts": "history_clamp.memory_calls", "clamped": "history_clamp.clamped"},
    "recall_patch": {"status": "recall_patch.last_status"},
    "health_probe": {
        "stuck recalls": "health.stuck_tasks",
        "RAM": "health.process.rss_bytes",
        "threads": "health.process.threads",
    },
    "telemetry": {
        "recalls": "telemetry.counters.recall_started",
        "median": "telemetry.latency.p50_ms",
        "95th percentile": "telemetry.latency.p95_ms",
    },
    "ledger": {
        "stores": "#stores",
        "memories": "stores.*.memories",
        "waiting": "stores.*.waiting_for_vectors",
    },
    "backup": {
        "last good": "backup.last_good_at",
        "snapshots": "backup.snapshots",
        "size": "backup.size_bytes",
        "on the stores' disk": "backup.same_disk",
    },
    "auto_recover": {"stores repaired": "auto_recover.*.rebuild_success"},
    "index_gc": {"in RAM": "index_gc.current_size", "freed": "index_gc.evicted_total"},
    "faiss_health": {
        "stores": "faiss_health.count",
        "warnings": "faiss_health.warning_count",
        "checked": "faiss_health.checked_at",
    },
    "quarantine": {"archived": "quarantine.archived_total", "brought back": "quarantine.brought_back_total"},
    "embedding_swap": {
        "under way": "embedding_swap.active.phase",
        "completed": "embedding_swap.stats.swaps_completed",
        "aborted": "embedding_swap.stats.swaps_aborted",
    },
    "hindsight": {"breakers opened": "breakers_opened.hindsight"},
    "hindsight_bank": {"in use": "#hindsight.breakers", "undecided": "#hindsight.undecided_banks"},
    "hindsight_recall": _counted("recall", found="ok", empty="no_results", late="timeout", failed="failed"),
    "hindsight_retain": _counted("retain", queued="queued", stored="stored", parked="parked"),
    "hindsight_handoff": _counted("handoff", **_ENDINGS),
    "hindsight_git": _counted("git_history", **_ENDINGS),
    "hindsight_survey": _counted("survey", **_ENDINGS),
    "hindsight_pages": _counted("pages", **_ENDINGS),
    "hindsight_auto_reflect": _counted("reflect", **_ENDINGS),
    "hindsight_local": {"state": "project_memory.local_server.state"},
    "metrics": {"library": "metrics.library", "scrapes": "metrics.scrapes", "last": "metrics.last_scrape_at"},
    "hindsight_outbox": {
        **{state: f"hindsight.outbox.{state}" for state in ("queued", "sent", "parked")},
        "size": "hindsight.outbox.size_bytes",
    },
}


def figures(stats: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """By feature. One that is not listed above shows the plain values of its own section."""
    return {
        feature.id: [
            {"label": label, "value": value, "unit": _unit(path)}
            for label, path in (_PICKED.get(feature.id) or _own(feature.id, stats)).items()
            if (value := value_at(stats, path, 0 if ".counters." in path else None)) is not None
        ][:MOST]
        for feature in FEATURES
    }


def _own(feature: str, stats: Mapping[str, Any]) -> dict[str, str]:
    return {
        _label(name): f"{section}.{name}"
        for section in (f"patches.{feature}", feature, feature.replace("_", ".", 1))
        if isinstance(found := value_at(stats, section), Mapping)
        for name, value in found.items()
        if isinstance(value, int | float | str) and name not in ("mends", "enabled")
    }


def _unit(path: str) -> str:
    suffix = path.rpartition("_")[2]
    return suffix if suffix in ("sec", "ms", "bytes", "at") else ""


def _label(name: str) -> str:
    return name.removesuffix(f"_{_unit(name)}").replace("_", " ")


def value_at(section: Any, path: str, missing: int | None = None) -> Any:
    if path.startswith("#"):
        return len(value_at(section, path[1:]) or ())
    if not path:
        return missing if section is None else section
    name, _, rest = path.partition(".")
    if not isinstance(section, Mapping):
        return missing
    if name == "*":
        return sum(value_at(entry, rest) or 0 for entry in section.values())
    return value_at(section.get(name), rest, missing)
