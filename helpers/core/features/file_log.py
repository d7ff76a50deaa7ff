"""The JSONL file log."""

from ..declaration import Feature, Setting, switch

LEVELS = ("debug", "info", "util", "warning", "error")

FEATURES = (
    Feature(
        "file_log",
        "File log",
        "Writes what both backends did to a rotating JSON Lines file, without memory text or secrets.",
        switch("file_log_enabled", False),
        (
            Setting("file_log_dir", "", "A folder under usr/logs, or under A0_LOGS_DIR when that is set."),
            Setting("file_log_level", "debug", "The lowest level that is written.", choices=LEVELS),
            Setting("file_log_max_bytes", 5_000_000, "Size at which the file is rotated.", 1000, 10**10),
            Setting("file_log_backup_count", 3, "Rotated files to keep.", 1, 100),
        ),
        process_wide=True,
    ),
)
