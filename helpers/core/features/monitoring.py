"""The ways to watch the plugin: the dashboard, the Prometheus endpoint and the file log."""

from ..declaration import Setting, feature, switch

LEVELS = ("debug", "info", "util", "warning", "error")

FEATURES = (
    feature(
        "dashboard",
        "Live panels",
        "Keeps the chart and the last recalls in RAM, and refreshes the dashboard while it is open.",
        switch("dashboard_enabled"),
        process_wide=True,
    ),
    feature(
        "metrics",
        "Prometheus",
        "Serves counts, latencies and store sizes for Prometheus to scrape, without memory text or chat ids.",
        switch("metrics_enabled"),
        process_wide=True,
    ),
    feature(
        "file_log",
        "File log",
        "Writes what both backends did to a rotating JSON Lines file, without memory text or secrets.",
        switch("file_log_enabled", False),
        Setting("file_log_dir", "", "A folder under usr/logs, or under A0_LOGS_DIR when that is set."),
        Setting("file_log_level", "debug", "The lowest level that is written.", choices=LEVELS),
        Setting("file_log_max_bytes", 5_000_000, "Size at which the file is rotated.", 1000, 10**10),
        Setting("file_log_backup_count", 3, "Rotated files to keep.", 1, 100),
        process_wide=True,
    ),
)
