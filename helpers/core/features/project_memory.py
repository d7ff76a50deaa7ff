"""Project memory on Hindsight, and the local server."""

from typing import Annotated, Any

from pydantic import AfterValidator

from ..declaration import ALWAYS_ON, Setting, feature, seconds, switch


def _without_keys(override: dict[str, Any]) -> dict[str, Any]:
    """No key is taken from an override, and one that is written there must not reach `stats`."""
    return {name: "" if "key" in name.lower() else value for name, value in override.items()}


SHARED_BANKS = feature(
    "hindsight_shared_banks",
    "Hindsight shared banks",
    "Names the bank of the scope repo as Hindsight's coding-agents package does, so both read one bank.",
    ALWAYS_ON,
    Setting(
        "hindsight_bank_template",
        "coding-agent::{gitProject}",
        "May hold {gitProject}, {project}, {harness}, {channel} and {user}.",
    ),
    Setting("hindsight_path_banks", {}, "Folder to bank. The longest prefix wins.", kind=dict[str, str]),
    Setting(
        "hindsight_bank_overrides",
        {},
        "Bank to its changes, in any scope: bank (a new name), disabled, or Hindsight settings.",
        kind=dict[str, Annotated[dict[str, Any], AfterValidator(_without_keys)]],
    ),
)

HANDOFF = feature(
    "hindsight_handoff",
    "Hindsight handoff",
    "Tells a new chat where the project's last one stopped.",
    switch("hindsight_handoff_enabled"),
    Setting("hindsight_handoff_max_chars", 1500, "Size of a chat's snapshot.", 300, 20_000),
    seconds("hindsight_handoff_idle_seconds", 600, "Quiet after which the snapshot is retained."),
)

GIT_HISTORY = feature(
    "hindsight_git",
    "Hindsight git history",
    "Gives the bank the commits of the project's repository.",
    ALWAYS_ON,
    Setting(
        "hindsight_git_ingest",
        "message",
        "message: commit messages; full: recent diffs too; none: nothing.",
        choices=("none", "message", "full"),
    ),
    Setting("hindsight_seed_limit", 300, "Newest commits whose messages are retained.", 0, 5000),
    Setting("hindsight_git_diff_limit", 50, "How many of them get a diff in the mode full.", 0, 5000),
)

SURVEY = feature(
    "hindsight_survey",
    "Hindsight survey",
    "Has the utility model outline a repository that is new to the bank.",
    switch("hindsight_survey_enabled", False),
    Setting("hindsight_survey_max_tokens", 6000, "For request and outline together.", 1000, 200_000),
    Setting("hindsight_survey_refresh_commits", 0, "Commits between surveys. 0: only one.", 0, 100_000),
)

PAGES = feature(
    "hindsight_pages",
    "Hindsight knowledge pages",
    "Puts the bank's page index, and the sections that match a message, into the prompt.",
    switch("hindsight_pages_enabled"),
    Setting("hindsight_page_refresh_every_turns", 10, "Turns between readings. 0: only one.", 0, 1000),
    Setting("hindsight_page_min_score", 0.3, "Share of a message that a section must match.", 0, 1),
)

REFLECT = feature(
    "hindsight_auto_reflect",
    "Hindsight reflect once per chat",
    "Has the bank reflect on a chat's first task, and keeps the answer in the prompt.",
    switch("hindsight_auto_reflect", False),
)

LOCAL_SERVER = feature(
    "hindsight_local",
    "Local Hindsight server",
    "Runs a Hindsight server on this machine and uses it in place of hindsight_base_url.",
    switch("hindsight_local_enabled", False),
    Setting("hindsight_local_auto_start", True, "Start it when it is not running."),
    Setting("hindsight_local_port", 9077, "Its port on 127.0.0.1.", 1024, 65_535),
    Setting(
        "hindsight_local_data_dir",
        "usr/memory_hardening/hindsight",
        "Holds its database and log; outside usr/, also its programs and models.",
    ),
    seconds("hindsight_local_start_timeout_seconds", 240, "Longest it may take to become healthy."),
    Setting("hindsight_local_offline_models", True, "Once its model is downloaded, never ask for it again."),
    Setting("hindsight_local_llm_provider", "openai", "The provider of its model, in Hindsight's words."),
    Setting("hindsight_local_llm_model", "", "Empty: Hindsight's choice for the provider."),
    Setting("hindsight_local_llm_base_url", "", "Empty: the provider's own address."),
    Setting(
        "hindsight_local_llm_key_name",
        "HINDSIGHT_API_LLM_API_KEY",
        "The name of the secret that holds the provider's key.",
    ),
    Setting("hindsight_local_user", "nobody", "The account that it runs as when Agent Zero is root."),
    Setting("hindsight_local_python", "", "The Python for its environment. Empty: Agent Zero's."),
    Setting(
        "hindsight_local_packages",
        ["hindsight-api-slim[embedded-db,local-onnx]==1.1.0", "openai<3"],
        "What the action install gives to pip.",
        kind=list[str],
    ),
    Setting(
        "hindsight_local_variables",
        {},
        "More environment variables for it. A value may be §§secret(NAME).",
        kind=dict[str, str],
        secret=True,
    ),
    process_wide=True,
)

FEATURES = (SHARED_BANKS, HANDOFF, GIT_HISTORY, SURVEY, PAGES, REFLECT, LOCAL_SERVER)
