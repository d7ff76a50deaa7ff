"""A pytest plugin that ends a run with the tiers that it skipped, and how to turn each on."""

from collections import Counter

# By words in the reason that a tier's fixture gives.
TIERS = {
    "A0_ROOT": ("Real host", "make test A0_ROOT=/path/to/agent-zero A0_PYTHON=/path/to/its/python"),
    "Hugging Face": (
        "Local model",
        "run Agent Zero once with its default embedding model, or set HF_HOME to a cache that has it",
    ),
    "make hindsight": ("Hindsight", "make hindsight"),
    "make browser": ("Chromium", "make browser"),
    "make prometheus": ("Prometheus", "make prometheus"),
    "git is not on PATH": ("Git", "install git, and put it on PATH"),
}


def pytest_terminal_summary(terminalreporter):
    skipped = Counter(_cause(report) for report in terminalreporter.stats.get("skipped", ()))
    if not skipped:
        return
    terminalreporter.section("skipped tiers")
    for sign, (tier, how) in TIERS.items():
        if count := skipped.pop(sign, 0):
            terminalreporter.line(f"{tier:<12}{count:>4} skipped. To turn on: {how}")
    for reason, count in skipped.items():
        terminalreporter.line(f"{'Other':<12}{count:>4} skipped: {reason}")
    terminalreporter.line("A test that needs several tiers counts under the first that it missed.")


def _cause(report):
    reason = report.longrepr[2].removeprefix("Skipped: ")
    return next((sign for sign in TIERS if sign in reason), reason)
