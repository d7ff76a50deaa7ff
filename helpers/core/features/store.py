"""The features of the ledger store."""

from ..declaration import Setting, feature, seconds, switch


def _days(key: str, default: float, help: str) -> Setting:
    return Setting(key, default, help, 0, 36_500, kind=float)


FEATURES = (
    feature(
        "ledger",
        "Ledger",
        "Commits each change to a SQLite ledger: no kill loses a memory, and any change can be undone.",
        switch("ledger_enabled"),
        _days("history_retention_days", 30, "How long deleted and replaced memories can be brought back."),
        process_wide=True,
    ),
    feature(
        "auto_recover",
        "Auto-recovery",
        "Copies damaged files aside and rebuilds the store from what survives.",
        switch("auto_recover_enabled"),
        Setting(
            "auto_recover_quarantine_dir",
            "usr/memory_hardening/quarantine",
            "Where damaged files are kept. Nothing there is ever deleted.",
        ),
        process_wide=True,
    ),
    feature(
        "index_gc",
        "Index GC",
        "Frees the RAM of stores that are not in use. Needs the ledger.",
        switch("index_gc_enabled"),
        seconds("index_gc_interval_sec", 300, "Time between searches for idle stores."),
        Setting("index_gc_idle_min", 30, "Minutes unused before a store is freed.", 0, 525_600, kind=float),
        Setting(
            "index_gc_max_entries", 16, "Most stores in RAM. The least recently used go first.", 1, 10_000
        ),
        process_wide=True,
    ),
    feature(
        "faiss_health",
        "Store health",
        "Checks the files of every store at each health_probe_interval_sec, without loading them.",
        switch("faiss_health_enabled"),
        Setting("faiss_health_min_size_bytes", 1024, "A smaller index gets a warning in stats.", 0, 10**12),
        _days("faiss_health_max_age_days", 90, "An index not written for this long counts as stale."),
        process_wide=True,
    ),
    feature(
        "quarantine",
        "Archive",
        "Moves unused stores away, and brings each back when it is next opened. Needs the ledger.",
        switch("quarantine_enabled", default=False),
        _days("quarantine_max_age_days", 90, "Days unused before a store is archived."),
        seconds(
            "quarantine_scan_interval_sec", 3600, "Time between searches for unused stores.", high=2_592_000
        ),
        Setting("quarantine_archive_dir", "usr/memory_hardening/archive", "Where archived stores are kept."),
        process_wide=True,
    ),
    feature(
        "embedding_swap",
        "Embedding swap",
        "After a change of embedding model, recall stays on the old one until the new one agrees with it.",
        switch("embedding_swap_enabled", default=False),
        Setting(
            "embedding_swap_shadow_requests", 10, "Real queries to compare before the cut-over.", 0, 1000
        ),
        Setting(
            "embedding_swap_consensus_min",
            0.8,
            "Share of those queries whose old best hit must be among the new top 5.",
            0,
            1,
        ),
        process_wide=True,
    ),
)
