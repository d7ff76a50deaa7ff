"""The Hindsight backend."""

from typing import Any, Literal

from ..declaration import ALWAYS_ON, Setting, feature, seconds, switch

FactType = Literal["world", "experience", "observation"]
ToolName = Literal[
    "hindsight_recall",
    "hindsight_reflect",
    "hindsight_retain",
    "hindsight_pages",
    "hindsight_ingest",
    "hindsight_status",
]
BUDGETS = ("low", "mid", "high")
TAG_MATCHES = ("any", "all", "any_strict", "all_strict", "exact")
FEWEST_TOKENS = 50


def _setting(key: str, default: Any, help: str, *limits: float, **options: Any) -> Setting:
    return Setting(f"hindsight_{key}", default, help, *limits, **options)  # type: ignore[arg-type]


CONNECTION = feature(
    "hindsight",
    "Hindsight",
    "Keeps long-term memory on a Hindsight server, beside the native store.",
    switch("hindsight_enabled", False),
    _setting("base_url", "http://host.docker.internal:8888", "The server's address."),
    _setting(
        "api_key",
        "",
        "Bearer key, or §§secret(NAME). Empty: the variable HINDSIGHT_API_KEY, then the secret of that name.",
        secret=True,
    ),
    _setting(
        "memory_mode",
        "hybrid",
        "context: recall into the prompt; tools: offer the tools; hybrid: both; off: nothing at all.",
        choices=("context", "tools", "hybrid", "off"),
    ),
    _setting("disabled_tools", [], "Tools to withhold in any mode.", kind=list[ToolName]),
    _setting("include_subagents", True, "Sub-agents recall, retain and get the tools too."),
)

BANK = feature(
    "hindsight_bank",
    "Hindsight bank",
    "Chooses the bank that a chat uses, and gives it its missions.",
    ALWAYS_ON,
    _setting(
        "bank_scope",
        "project",
        "One bank for each project, agent profile or git repository, or the one in hindsight_bank_id.",
        choices=("project", "agent", "repo", "explicit"),
    ),
    _setting("bank_id", "", "The bank of the scope explicit. In the scope repo it beats the template."),
    _setting("bank_id_prefix", "a0", "Starts the id of each project's and profile's bank."),
    _setting("tool_banks", [], "Other banks that the tools may name.", kind=list[str]),
    _setting(
        "bank_config_policy",
        "fill_empty",
        "Whether the missions below fill only what the bank has not set, replace it, or are not sent.",
        choices=("fill_empty", "overwrite", "never"),
    ),
    _setting(
        "reflect_mission",
        "You are the long-term memory of an assistant. Answer from what was recorded, prefer the newer "
        "of two conflicting facts, and say so when nothing recorded answers the question.",
        "How the bank answers a reflect.",
    ),
    _setting(
        "retain_mission",
        "Keep what will still matter in a later conversation: the user's lasting preferences, facts "
        "about their projects, decisions with their reasons, and constraints.",
        "What the bank looks for in a turn.",
    ),
    _setting(
        "observations_mission",
        "Maintain a current picture of the user's preferences and of each project's facts, decisions "
        "and constraints. When one of them changes, record what replaced it.",
        "What the bank consolidates facts into.",
    ),
    _setting(
        "retain_custom_instructions",
        "Extract lasting preferences, project facts, decisions and constraints, each as a statement "
        "that stands alone, with exact names, paths and versions. Leave out greetings, progress "
        "reports, guesses, raw tool output and credentials.",
        "The extraction rules of the mode custom.",
    ),
    _setting(
        "retain_extraction_mode",
        "custom",
        "How the bank turns text into facts. Empty: leave the bank's.",
        choices=("custom", "concise", "verbose", "verbatim", "chunks", ""),
    ),
    _setting("enable_observations", True, "The bank consolidates facts into observations."),
    seconds("hindsight_bank_config_timeout_seconds", 5, "Limit on listing banks and setting one up."),
)

RECALL = feature(
    "hindsight_recall",
    "Hindsight recall",
    "Puts what the bank knows about each user message into the prompt.",
    switch("hindsight_recall_enabled"),
    _setting(
        "recall_method",
        "recall",
        "recall lists facts; reflect has the server's model answer from them, and is much slower.",
        choices=("recall", "reflect"),
    ),
    _setting("recall_deadline_ms", 2200, "Longest a turn waits.", 10, 120_000),
    _setting("recall_force_deadline_ms", 3200, "The same when the user asks about memory.", 10, 120_000),
    seconds("hindsight_recall_http_timeout_seconds", 15, "Longest a recall lives."),
    seconds("hindsight_reflect_timeout_seconds", 120, "Longest a reflect lives."),
    _setting("recall_budget", "low", "How hard the server searches.", choices=BUDGETS),
    _setting("recall_max_tokens", 400, "Tokens of fact text to ask for.", FEWEST_TOKENS, 32_000),
    _setting("recall_query_max_chars", 800, "A longer message keeps its head and tail.", 50, 10_000),
    _setting("recall_types", ["world", "experience", "observation"], "Kinds of fact.", kind=list[FactType]),
    _setting("prefer_observations", True, "An observation replaces the facts that it covers."),
    _setting("recall_tags", [], "Recall only memories with these tags.", kind=list[str]),
    _setting(
        "recall_tags_match",
        "any",
        "any and all also admit untagged memories; the strict forms do not.",
        choices=TAG_MATCHES,
    ),
    _setting("recall_min_score", None, "Lowest final score to accept. Empty: any.", 0, 2, kind=float),
    seconds("hindsight_recall_cache_ttl_seconds", 60, "How long an answer serves the same query.", low=0),
    _setting("max_memories", 8, "Most memories in the prompt.", 1, 200),
    _setting("max_block_chars", 4000, "Most characters that Hindsight adds to a prompt.", 500, 100_000),
    _setting("inject_heading", "Long-term memory (Hindsight)", "The block's heading."),
)

RETAIN = feature(
    "hindsight_retain",
    "Hindsight retain",
    "Queues each turn on disk, redacted, and follows it until the server has stored it.",
    switch("hindsight_retain_enabled"),
    _setting("retain_every_turns", 1, "Turns that are sent together.", 1, 100),
    _setting("retain_context_chars", 5000, "Size of one item. A longer turn is split.", 200, 200_000),
    _setting("retain_async", True, "Off: the tool hindsight_retain waits until its text is stored."),
    seconds("hindsight_retain_timeout_seconds", 12, "Limit on one request, and on the tool's wait."),
    _setting("retain_document_prefix", "a0-chat", "Starts each document's id."),
    _setting("retain_tags", ["agent-zero", "hindsight"], "Tags of every item.", kind=list[str]),
    _setting("retain_project_tag", True, "Add the tag project:<name>."),
    _setting("retain_repo_tags", True, "Add repo:<name> for each git repository that the text names."),
    _setting("retain_policy_enabled", True, "Off: ignore the next three. Redaction always applies."),
    _setting("retain_min_chars", 80, "A shorter turn waits, and joins the next.", 0, 10_000),
    _setting("retain_skip_if_no_user_message", True, "Leave out a turn that no message started."),
    _setting("retain_strip_tool_results", True, "Collapse long tool results."),
    _setting("retain_max_tool_result_chars", 400, "What is kept of a collapsed result.", 0, 100_000),
)

OUTBOX = feature(
    "hindsight_outbox",
    "Hindsight outbox",
    "Holds what the server has not stored yet.",
    ALWAYS_ON,
    _setting("outbox_max_mb", 200, "Size at which new items are refused.", 1, 100_000),
    process_wide=True,
)

CHAT_LOG = feature(
    "hindsight_log",
    "Hindsight chat log",
    "Writes a line in the chat for each recall and retain.",
    switch("hindsight_log_enabled"),
    _setting("observability_verbose", True, "Off: lines that report success count as utility messages."),
)

NEIGHBOURS = feature(
    "hindsight_neighbours",
    "Other Hindsight plugins",
    "Runs the recall of a0hindsight or a0_hindsight under the Hindsight deadline and a breaker.",
    switch("hindsight_neighbour_guard_enabled"),
)

FEATURES = (CONNECTION, BANK, RECALL, RETAIN, OUTBOX, CHAT_LOG, NEIGHBOURS)
