"""The guards' sections of `stats`, with the starting value of each field that events fill in."""

from typing import Any

from ..runtime import Runtime


def guard_sections(runtime: Runtime) -> dict[str, Any]:
    settings, memory = runtime.settings(), runtime.memory.snapshot()
    return {
        "breaker": {
            "state": memory["global"]["state"],
            "opened_at": memory["global"]["opened_at"],
            "cooldown_remaining_sec": memory["global"]["cooldown_remaining_sec"],
            "failure_count_in_window": memory["global"]["failure_count"],
            "window_sec": settings.breaker_window_sec,
            "failure_threshold": settings.breaker_failure_threshold,
            "cooldown_sec": settings.breaker_cooldown_sec,
        },
        "per_subdir_breaker": memory["breakers"],
        "utility_breaker": runtime.utility.snapshot()["breakers"],
        "breakers_opened": {chain.backend.name: 0 for chain in runtime.chains},
        "observe_only": {"breaker_skips": 0, "clamps": 0},
        "rate_limiter": {
            "subdirs_tracked": len(memory["buckets"]),
            "stats": {"allowed": memory["allowed"], "throttled": 0},
            "buckets": memory["buckets"],
        },
        "bulkhead": {"abandoned": 0, "refused": 0, "lanes": runtime.bulkhead.snapshot()},
        "watchdogs": runtime.watchdog.snapshot(),
        "memorize": dict.fromkeys(
            ("succeeded", "failed", "skipped", "slow", "queued", "retried", "dropped"), 0
        ),
        "memorize_canceller": {
            "stats": {"cancelled_cooperative": 0, "stuck_detected": 0},
            "stuck_threads": [],
        },
        "recall_patch": {"applied": 0, "already_present": 0, "last_error": None, "last_status": "never_run"},
        "recall_wait_guard": {"timeouts_caught": 0, "errors_caught": 0, "last_status": "never_run"},
        "history_clamp": {
            **dict.fromkeys(("calls_seen", "memory_calls", "clamped", "overflow_retries"), 0),
            **dict.fromkeys(("last_budget", "last_orig_chars", "last_new_chars")),
            "last_status": "never_run",
        },
        "health": {"checked_at": None, "stuck_tasks": 0, "loop_lag_sec": {}, "warnings": [], "process": {}},
    }
