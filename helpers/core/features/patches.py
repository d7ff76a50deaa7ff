"""The hot patches: each mends one kind of fault in the built-in memory."""

from ..declaration import Feature, switch

FEATURES = (
    Feature(
        "query_fit",
        "Query fit",
        "Fits the recall query to the embedder, keeping the question and the newest history.",
        switch("query_fit_enabled"),
    ),
)
