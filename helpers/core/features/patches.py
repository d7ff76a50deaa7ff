"""The hot patches. Each mends one kind of fault in the built-in memory, and its id names it in `stats`."""

from ..declaration import Feature, Setting, seconds, switch


def _patch(name: str, title: str, purpose: str, *settings: Setting) -> Feature:
    return Feature(name, title, purpose, switch(f"{name}_enabled"), settings)


FEATURES = (
    _patch(
        "exact_filter",
        "Filter before ranking",
        "A filtered search looks at every memory, not only at the 20 nearest.",
    ),
    _patch(
        "filter_errors",
        "Filter errors",
        "A rejected filter is reported, and a key that one memory lacks does not sink the expression.",
    ),
    _patch("embed_once", "Embed once", "A recall embeds its query once, not twice."),
    _patch(
        "query_fit",
        "Query fit",
        "Fits the recall query to the embedder, keeping the question and the newest history.",
    ),
    _patch(
        "hybrid_recall",
        "Hybrid recall",
        "Ranks by meaning and words together, and fills a budget with what the message needs. "
        "Off: the host's threshold and counts decide.",
        Setting(
            "recall_budget_chars", 1800, "Most characters of recalled memories in a prompt.", 700, 100_000
        ),
    ),
    _patch(
        "keyword_fallback",
        "Keyword fallback",
        "Recall and memory_load search by keyword while vectors cannot answer.",
        Setting("keyword_fallback_floor", 0.2, "Least share of the query's words in a short hit.", 0.01, 1),
    ),
    _patch(
        "background_marker",
        "Background marker",
        "Marks recalled text as background from earlier work, with its source and date.",
    ),
    _patch(
        "atomic_consolidation",
        "Atomic consolidation",
        "Originals go only with their replacement, and a failed consolidation stores the fact as it is.",
        seconds("consolidation_timeout_sec", 60, "Longest that consolidating one fact may take."),
    ),
    _patch("no_duplicates", "No duplicates", "The same text is not stored twice in one area."),
    _patch(
        "safe_forget",
        "Safe forget",
        "Forget takes only what was named, asks before it deletes many, and no memorize job undoes it.",
        Setting("forget_confirm_above", 10, "Most memories that a tool deletes unconfirmed.", 0, 10**6),
    ),
    _patch("secret_masking", "Secret masking", "Secrets are masked before text is embedded or stored."),
    _patch(
        "project_isolation",
        "Project isolation",
        "One project's knowledge is never imported into another's store.",
    ),
    _patch(
        "knowledge_import",
        "Knowledge import",
        "Knowledge follows its files without a restart, and a bad file stops no other.",
    ),
    _patch(
        "tool_arguments",
        "Tool arguments",
        "Memory tools accept numbers and lists as strings, and recall searches the areas that they invent.",
    ),
    _patch("plain_metadata", "Plain metadata", "Metadata and scores are plain JSON values."),
    _patch(
        "fact_admission",
        "Fact admission",
        "Reads the extractor's reply in any usual shape, keeps facts that only miss the host's English word "
        "lists, and does not memorize what memory has shown.",
    ),
    _patch(
        "corrections",
        "Corrections",
        "A new fact can replace one in another area, the earlier one is found on request, and no model is "
        "asked when nothing is close.",
    ),
    _patch("quality_report", "Dropped facts", "Counts and lists the lines that the host's filter drops."),
)
