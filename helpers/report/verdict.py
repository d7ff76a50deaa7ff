"""The one verdict. It follows from the state of breakers, recent outcomes, stores and queues.

A notice lends its words to a condition, or reports what has no state. Dismissing one mends nothing.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal, get_args

from ..core.events import Problem
from ..core.settings import Settings
from ..guards.chain import GuardChain

Verdict = Literal["healthy", "degraded", "attention", "off"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
Shown = dict[str, Any]
"""A `Problem` with its `since`, as `stats` has it."""

IDS_NAMED = 10
# The guards ride these out, and they end by themselves or at the user's word.
_PASSING_BY = (
    "_failing",
    "_refusing",
    "_held",
    "_drill",
    "_unreachable",
    "_retain_failed",
    "_waiting",
    "_reindex",
)
_OF_STORES = (
    ("damage", "store_damaged", "A memory store is damaged", "is damaged"),
    ("read_only", "store_read_only", "Memory cannot be saved", "cannot be written"),
    ("mass_loss", "store_mass_loss", "Almost all memories disappeared", "has lost almost all its memories"),
)


def status(
    stats: Mapping[str, Any],
    chains: Sequence[GuardChain],
    outcomes: Iterable[Problem],
    notices: Iterable[Shown],
    settings: Settings,
) -> dict[str, Any]:
    """`verdict`, and the `problems` that it rests on."""
    told = {(notice["kind"], notice["scope"]): notice for notice in notices}
    # These notices can outlive their cause by a moment, so only the state counts.
    of_state = {"store_waiting", "store_reindex", *(f"{chain.backend.name}_failing" for chain in chains)}
    problems = {key: notice for key, notice in told.items() if key[0] not in of_state}
    conditions = (
        *_of_chains(chains, settings),
        *outcomes,
        *_of_stores(stats, told),
        *_of_queues(stats, settings),
    )
    for condition in conditions:
        key = (condition.kind, condition.scope)
        problems[key] = told.get(key) or {**asdict(condition), "since": None}
    return {"verdict": verdict_of(problems.values()), "problems": list(problems.values())}


def verdict_of(problems: Iterable[Shown]) -> Verdict:
    return max(map(_weight, problems), key=VERDICTS.index, default="healthy")


def _weight(problem: Shown) -> Verdict:
    kind: str = problem["kind"]
    if kind.endswith(_PASSING_BY) and kind != "store_swap_held":
        return "degraded"
    return "healthy" if problem["severity"] == "info" else "attention"


def _of_chains(chains: Sequence[GuardChain], settings: Settings) -> Iterator[Problem]:
    for chain in chains:
        kind, title = f"{chain.backend.name}_failing", chain.backend.title
        for scope, fault in chain.faults.items():
            yield Problem(kind, scope, title, f"{scope}: {fault.reason.rstrip('.')}. {fault.hint}")
        if chain.is_paused(settings) and not chain.faults:
            yield Problem(kind, "", title, "The global breaker is open, so calls are skipped for now.")
        yield from chain.holds.problems()
        if chain.drill:
            yield Problem("fault_drill", "", "A fault drill is running", "No data is touched.", "info")


def _of_stores(stats: Mapping[str, Any], told: Container[tuple[str, str]]) -> Iterator[Problem]:
    for name, store in stats.get("stores", {}).items():
        subject = f"Memory store '{name}'"
        for key, kind, title, what in _OF_STORES:
            if store[key]:
                yield Problem(kind, name, title, f"{subject} {what}.", "error")
        phase = store["reindex"] and store["reindex"]["phase"]
        if phase == "held":
            message = f"{subject} is ready to move to a new embedding model. Accept it, or decline it."
            yield Problem("store_swap_held", name, "An embedding swap needs you", message)
        elif phase and phase != "declined":
            message = f"{subject} is being embedded with {store['reindex']['new_model']}."
            yield Problem("store_reindex", name, "Memory is being re-indexed", message, "info")
        if refused := store["refused_ids"]:
            message = (
                f"The embedding model fails on the text of {len(refused):,} of the memories in store "
                f"'{name}', which are found by keywords only: {', '.join(refused[:IDS_NAMED])}. "
                "Reword or delete each."
            )
            yield Problem("store_text_refused", name, "A memory cannot be embedded", message)
        if (store["waiting_for_vectors"] or 0) > len(refused) or (phase and ("store_waiting", name) in told):
            message = f"{subject} has memories that are found by keywords only, until they are embedded."
            yield Problem("store_waiting", name, "Memories wait for the embedder", message)


def _of_queues(stats: Mapping[str, Any], settings: Settings) -> Iterator[Problem]:
    kind, outlook = (
        ("memorize_waiting", "They are tried again after its next reply. If it is no longer used, drop them.")
        if settings.memorize_queue_enabled
        else ("memorize_stuck", "They are not tried again while memorize_queue_enabled is off.")
    )
    for name, waiting in stats.get("memorize_queue", {}).get("stores", {}).items():
        message = f"Conversations that could not be memorized in store '{name}' yet: {waiting:,}. {outlook}"
        yield Problem(kind, name, "Conversations wait to be memorized", message)
    backup = stats.get("backup", {})
    if backup.get("enabled") and backup["last_error"]:
        yield Problem("backup_failed", "", "A backup failed", backup["last_error"])
