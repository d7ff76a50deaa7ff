"""The Prometheus endpoint."""

from ..declaration import Feature, switch

FEATURES = (
    Feature(
        "metrics",
        "Prometheus",
        "Serves counts, latencies and store sizes for Prometheus to scrape, without memory text or chat ids.",
        switch("metrics_enabled"),
        process_wide=True,
    ),
)
