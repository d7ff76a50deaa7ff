"""Scheduled snapshots."""

from ..declaration import Setting, feature, seconds, switch

FEATURES = (
    feature(
        "backup",
        "Backups",
        "Takes a checked snapshot of every store on a schedule. A folder on another disk is safer.",
        switch("backup_enabled"),
        Setting(
            "backup_dir", "usr/memory_hardening/backups", "Where snapshots go, such as a mounted volume."
        ),
        seconds("backup_interval_sec", 3600, "Time between snapshots.", low=1, high=604_800),
        Setting(
            "backup_max_mb",
            2000,
            "Older snapshots go above this size. The newest, and the last before a mass delete, always stay.",
            1,
            10**8,
        ),
        process_wide=True,
    ),
)
