"""The features that keep memory from costing a turn."""

from ..declaration import Feature, Setting, seconds, switch

FEATURES = (
    Feature(
        "master",
        "Memory Hardening",
        "Guards the agent's memory. Off, Agent Zero behaves as if the plugin were absent.",
        switch("hardening_enabled"),
        (Setting("observe_only", False, "Breakers, rate limiter and history clamp count but do not act."),),
    ),
    Feature(
        "recall_wait_guard",
        "Recall wait",
        "A slow or failed recall never holds or ends a turn.",
        switch("recall_wait_guard_enabled"),
        (
            seconds("recall_deadline_sec", 5, "Longest that a turn waits for memories.", high=3600),
            Setting("recall_required", False, "A failed recall stops the turn with a plain message."),
        ),
    ),
    Feature(
        "watchdog",
        "Recall watchdog",
        "Cancels recalls that run too long or whose chat is gone.",
        switch("watchdog_enabled"),
        (
            seconds("watchdog_hard_cap_sec", 90, "Longest that a recall lives."),
            seconds(
                "watchdog_await_cap_sec",
                60,
                "Replaces the recall deadline when recall uses the utility model for its query or filter.",
            ),
        ),
    ),
    Feature(
        "breaker",
        "Global breaker",
        "Pauses the embedder for every store when several stores fail.",
        switch("breaker_enabled"),
        (
            seconds("breaker_window_sec", 300, "How long a failure counts."),
            Setting(
                "breaker_failure_threshold",
                3,
                "Failures that open it. They must come from at least two stores.",
                1,
                1000,
            ),
            seconds("breaker_cooldown_sec", 60, "First pause. It grows while probes fail, to tenfold."),
            Setting("breaker_max_entries", 64, "Most failures remembered by one breaker.", 1, 100_000),
        ),
    ),
    Feature(
        "per_subdir_breaker",
        "Per-subdir breakers",
        "Pauses one failing store, bank or utility model and leaves the others running.",
        switch("per_subdir_breaker_enabled"),
        (
            seconds("per_subdir_breaker_window_sec", 180, "How long a failure counts."),
            Setting("per_subdir_breaker_threshold", 2, "Failures that open it.", 1, 1000),
            seconds(
                "per_subdir_breaker_cooldown_sec", 90, "First pause. It grows while probes fail, to tenfold."
            ),
        ),
    ),
    Feature(
        "rate_limiter",
        "Rate limiter",
        "Limits automatic recalls for each store.",
        switch("rate_limiter_enabled"),
        (
            Setting("rate_limiter_max_per_min", 20, "Sustained recalls a minute.", 0.01, 10**9, kind=float),
            Setting("rate_limiter_burst", 5, "Recalls allowed in a row.", 1, 10**9),
        ),
    ),
    Feature(
        "bulkhead",
        "Bulkhead",
        "Embeds and loads stores in bounded threads, so that a hung embedder holds up no other chat.",
        settings=(
            Setting(
                "bulkhead_threads",
                12,
                "Most threads for one embedder. One store may hold half of them.",
                2,
                128,
            ),
        ),
        process_wide=True,
    ),
    Feature(
        "memorize_watchdog",
        "Memorize watchdog",
        "Warns about slow memorize jobs, and has the canceller end them.",
        switch("memorize_watchdog_enabled"),
        (
            seconds("memorize_watchdog_soft_cap_sec", 120, "Age at which a job is reported as slow."),
            seconds("memorize_watchdog_hard_warn_sec", 300, "Age at which a job is cancelled."),
        ),
    ),
    Feature(
        "memorize_canceller",
        "Memorize canceller",
        "Cancels a job at the hard cap, never between a delete and its insert, and reports blocked workers.",
        switch("memorize_hard_cancel_enabled"),
        (seconds("memorize_hard_cancel_scan_sec", 60, "Age at which a blocked worker is reported. Global."),),
    ),
    Feature(
        "memorize_queue",
        "Memorize retries",
        "Keeps failed and skipped memorize jobs on disk, and runs them when the models are back.",
        switch("memorize_queue_enabled"),
        (Setting("memorize_queue_max_jobs", 200, "Most jobs kept. Beyond it the oldest goes.", 1, 10_000),),
        process_wide=True,
    ),
    Feature(
        "history_clamp",
        "History clamp",
        "Fits memory prompts to the utility model's window, keeping the newest text.",
        switch("history_clamp_enabled"),
        (
            Setting(
                "history_clamp_max_chars_override",
                None,
                "Most characters in one memory prompt. Empty: the model fallback plugin's limit, or 50,000.",
                200,
                10_000_000,
                kind=int,
            ),
            Setting("history_clamp_inject_truncation_notice", True, "Tell the model where text was cut."),
        ),
    ),
    Feature(
        "coroutine_guard",
        "Coroutine guard",
        "Closes coroutines that memory work created and never started.",
        switch("coroutine_guard_enabled"),
    ),
    Feature(
        "recall_patch",
        "Recall patch",
        "Supplies the memory search on a host whose recall extension lacks it.",
        switch("recall_patch_enabled"),
    ),
    Feature(
        "health_probe",
        "Health probe",
        "Watches for stuck recalls, event-loop lag, and the process's memory, threads and descriptors.",
        switch("health_probe_enabled"),
        (
            seconds("health_probe_interval_sec", 120, "Time between probes."),
            seconds("health_stuck_task_sec", 45, "Age at which a recall is reported as stuck."),
        ),
        process_wide=True,
    ),
    Feature(
        "telemetry",
        "Telemetry",
        "Counts recalls and their latency for `stats`. Nothing leaves the machine.",
        switch("telemetry_enabled"),
        (Setting("telemetry_max_samples", 100, "Recent recalls behind the latency figures.", 1, 100_000),),
        process_wide=True,
    ),
    Feature(
        "agent_notice",
        "Agent notice",
        "Tells the agent, in one prompt line, while its memory is degraded.",
        switch("agent_notice_enabled", False),
    ),
)
