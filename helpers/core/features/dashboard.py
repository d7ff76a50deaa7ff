"""The dashboard."""

from ..declaration import Feature, switch

FEATURES = (
    Feature(
        "dashboard",
        "Live panels",
        "Keeps the chart and the last recalls in RAM, and refreshes the dashboard while it is open.",
        switch("dashboard_enabled"),
        process_wide=True,
    ),
)
