"""The optional reranker."""

from ..declaration import Feature, seconds, switch

FEATURES = (
    Feature(
        "reranker",
        "Reranker",
        "A local model reorders a recall's best 20 memories. It helps with raw English texts under a small "
        "budget, and costs CPU time in every recall.",
        switch("reranker_enabled", False),
        (seconds("reranker_deadline_sec", 2, "Longest that a recall waits for it.", high=3600),),
    ),
)
