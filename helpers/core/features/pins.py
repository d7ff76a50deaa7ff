"""Pinned memories."""

from ..declaration import Feature, Setting

FEATURES = (
    Feature(
        "pins",
        "Pinned memories",
        "Puts the memories that you pin in every prompt of their store.",
        settings=(
            Setting(
                "pins_budget_chars",
                1000,
                "Pinned text that a prompt may hold. 0 switches pins off.",
                0,
                20_000,
            ),
        ),
        process_wide=True,
    ),
)
