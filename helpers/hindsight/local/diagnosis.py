"""Says why the server ended, from its log."""

import re

_CAUSES = (
    (r"address already in use", "Its port is taken: change hindsight_local_port."),
    (r"No space left on device", "The disk under hindsight_local_data_dir is full."),
    (
        r"LLM[_ ]API[_ ]KEY|API key is required",
        "It needs the provider's key, in the secret that hindsight_local_llm_key_name names.",
    ),
    (r"(?:Invalid|Unknown|Unsupported) LLM provider", "Check hindsight_local_llm_provider."),
    (
        r"huggingface|HF_HUB_OFFLINE|LocalEntryNotFound",
        "Its embedding model cannot be loaded: check the network, and hindsight_local_offline_models.",
    ),
    (r"ModuleNotFoundError|ImportError", "Its environment is incomplete: install it again."),
    (r"Permission denied", "The account in hindsight_local_user cannot reach hindsight_local_data_dir."),
    (r"embedded PostgreSQL after", "Its database does not start."),
)
_ERROR_LINE = re.compile(r"^(?:ERROR\b|[\w.]*(?:Error|Exception)\b).*", re.MULTILINE)


def last_error(log: str) -> str:
    lines: list[str] = _ERROR_LINE.findall(log) or log.strip().splitlines() or ["the log is empty"]
    return lines[-1].strip()[:300]


def diagnose(log: str) -> str:
    """`log` is that of one run, already redacted. Only the kind of fault is told: `stats` shows this."""
    ending = log[-2000:]
    for pattern, cause in _CAUSES:
        if re.search(pattern, ending, re.IGNORECASE):
            return cause
    if errors := re.findall(r"^([\w.]*(?:Error|Exception))\b", ending, re.MULTILINE):
        return f"It ended with {errors[-1]}: see its log."
    return "Its log names no error. The system may have ended it for lack of memory."
