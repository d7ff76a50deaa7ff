"""Every Prometheus metric, read at scrape time from `stats` and the tally. Label values are bounded."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from time import process_time, time
from typing import Any

from .figures import value_at
from .metrics_tally import BACKENDS, Tally
from .verdict import VERDICTS

PREFIX = "memory_hardening_"
MOST_STORES = 20
OTHER = "(other)"
# Plugins can start loops under any name, a chat's id included.
LOOPS = ("AgentContext", "Background", "JobLoop")

Samples = Mapping[Any, Any]
"""Values by their tuple of label values."""


@dataclass(frozen=True)
class Reading:
    stats: dict[str, Any]
    tally: Tally
    histograms: Mapping[tuple[str, str], Any]

    @cached_property
    def stores_by_size(self) -> list[tuple[str, dict[str, Any]]]:
        return sorted(self.stats["stores"].items(), key=lambda pair: (-(pair[1]["memories"] or 0), pair[0]))

    def at(self, path: str) -> Any:
        """None for what has not happened yet."""
        return value_at(self.stats, path)


Reader = Callable[[Reading], Samples]


@dataclass(frozen=True)
class Metric:
    kind: str
    name: str
    labels: str
    help: str
    read: Reader


def _count(path: str) -> Reader:
    return lambda now: {(): now.at(path) or 0}


def _measure(path: str) -> Reader:
    return lambda now: {(): value} if (value := now.at(path)) else {}


def _each(path: str, *names: str) -> Reader:
    return lambda now: {(name,): now.at(f"{path}.{name}") or 0 for name in names}


def _census(found: Iterable[str], *names: str) -> Samples:
    counts = Counter(found)
    return {(name,): counts[name] for name in names}


def _by_store(key: str, fold: Callable[[list[float]], float]) -> Reader:
    def read(now: Reading) -> Samples:
        named, others = now.stores_by_size[:MOST_STORES], now.stores_by_size[MOST_STORES:]
        samples = {(_label(name),): store[key] for name, store in named if store[key] is not None}
        rest = [store[key] for _, store in others if store[key] is not None]
        return samples | {(OTHER,): fold(rest)} if rest else samples

    return read


def _label(name: str) -> str:
    """A folder's name need not be UTF-8, and one such label would fail the whole scrape."""
    return name.encode("utf-8", "backslashreplace").decode()


def _store_states(now: Reading) -> Samples:
    def state(store: dict[str, Any]) -> str:
        if store["damage"]:
            return "damaged"
        if store["loaded"]:
            return "read_only" if store["read_only"] else "loaded"
        return "archived" if store["archived"] else "unloaded"

    found = map(state, now.stats["stores"].values())
    return _census(found, "loaded", "unloaded", "archived", "read_only", "damaged")


def _waiting(now: Reading) -> Samples:
    return {(): sum(store["waiting_for_vectors"] or 0 for store in now.stats["stores"].values())}


def _breakers(now: Reading) -> Samples:
    groups = {
        ("native", "global"): [now.stats["breaker"]],
        ("native", "store"): now.stats["per_subdir_breaker"].values(),
        ("utility", "store"): now.stats["utility_breaker"].values(),
        ("hindsight", "bank"): now.stats["hindsight"]["breakers"].values(),
        ("reranker", "model"): (now.at("reranker.breakers") or {}).values(),
    }
    return {
        (*group, *state): count
        for group, breakers in groups.items()
        for state, count in _census((one["state"] for one in breakers), "closed", "open", "half_open").items()
    }


def _trips(now: Reading) -> Samples:
    opened = now.stats["breakers_opened"]
    return {("native" if name == "memory" else name,): count for name, count in opened.items()}


def _throttles(now: Reading) -> Samples:
    sections = {"native": "rate_limiter.stats", "hindsight": "hindsight.rate_limiter"}
    return {(backend,): now.at(f"{path}.throttled") or 0 for backend, path in sections.items()}


def _problems(now: Reading) -> Samples:
    return _census((problem["severity"] for problem in now.at("status.problems")), "info", "warning", "error")


def _outbox_age(now: Reading) -> Samples:
    oldest = now.at("hindsight.outbox.oldest_at")
    return {(): max(0.0, time() - oldest) if oldest else 0}


def _loop_lags(now: Reading) -> Samples:
    samples: dict[tuple[str, ...], float] = {}
    for name, lag in now.at("health.loop_lag_sec").items():
        key = (name if name in LOOPS else OTHER,)
        samples[key] = max(lag, samples.get(key, 0))
    return samples


def _latencies(call: str) -> Reader:
    return lambda now: {(name,): _buckets_and_sum(now.histograms[call, name]) for name in BACKENDS}


def _buckets_and_sum(histogram: Any) -> tuple[list[tuple[str, float]], float]:
    samples = histogram.collect()[0].samples
    buckets = [(sample.labels["le"], sample.value) for sample in samples if sample.labels]
    return buckets, next(sample.value for sample in samples if sample.name.endswith("_sum"))


# fmt: off
METRICS = (
    Metric("gauge", "running", "", "1 while the plugin is on in any scope.",
           lambda now: {(): now.at("status.state") != "off"}),
    Metric("gauge", "verdict", "verdict", "1 for the dashboard's verdict, and 0 for the others.",
           lambda now: _census([now.at("status.verdict")], *VERDICTS)),
    Metric("gauge", "problems", "severity", "Open problems, as the dashboard lists them.", _problems),
    Metric("counter", "internal_errors_total", "", "Errors in the plugin that were kept from a turn.",
           _count("telemetry.counters.internal_errors")),
    Metric("counter", "recalls_total", "backend outcome", "Automatic recalls.",
           lambda now: dict(now.tally.recalls)),
    Metric("histogram", "recall_duration_seconds", "backend", "Time of the recalls that no guard skipped.",
           _latencies("recall")),
    Metric("counter", "writes_total", "backend outcome", "Changes to a store, and steps of a retain.",
           lambda now: dict(now.tally.writes)),
    Metric("histogram", "write_duration_seconds", "backend",
           "Time to embed and commit a change, or from queueing a retain until it is stored.",
           _latencies("write")),
    Metric("counter", "memorize_jobs_total", "outcome", "Memorize jobs, and steps of their retry queue.",
           _each("memorize", "succeeded", "failed", "skipped", "queued", "retried", "dropped")),
    Metric("gauge", "breakers", "backend level state", "Breakers in each state.", _breakers),
    Metric("counter", "breaker_trips_total", "backend", "Times that a breaker opened.", _trips),
    Metric("counter", "throttles_total", "backend", "Calls that found their token bucket empty.", _throttles),
    Metric("counter", "bulkhead_calls_total", "outcome", "Blocking calls given up on, or not started.",
           _each("bulkhead", "abandoned", "refused")),
    Metric("counter", "clamps_total", "", "Memory prompts cut to fit the utility model.",
           _count("history_clamp.clamped")),
    Metric("counter", "evictions_total", "", "Stores dropped from RAM.", _count("index_gc.evicted_total")),
    Metric("counter", "recoveries_total", "", "Damaged stores rebuilt.", _count("ledger.recoveries")),
    Metric("counter", "checkpoints_total", "", "Checkpoints written.", _count("ledger.checkpoints")),
    Metric("gauge", "stores", "state", "Stores in each state.", _store_states),
    Metric("gauge", "store_memories", "store", "Memories in a store that has a ledger.",
           _by_store("memories", sum)),
    Metric("gauge", "store_index_bytes", "store", "Size of a store's index.faiss.",
           _by_store("index_bytes", sum)),
    Metric("gauge", "checkpoint_lag_seconds", "store",
           "For how long a loaded store's checkpoint has been behind its ledger.",
           _by_store("checkpoint_lag_sec", max)),
    Metric("gauge", "memories_without_vector", "", "Memories in loaded stores that wait for the embedder.",
           _waiting),
    Metric("counter", "backups_total", "outcome", "Snapshots that Agent Zero's process took, or failed to.",
           lambda now: {(name,): now.at(f"backup.{name}_total") or 0 for name in ("taken", "failed")}),
    Metric("gauge", "backup_last_good_seconds", "", "Time of the last good snapshot, in epoch seconds.",
           _measure("backup.last_good_at")),
    Metric("gauge", "backup_failing", "", "1 from a failed snapshot until a good one.",
           lambda now: {(): bool(now.at("backup.last_error"))}),
    Metric("gauge", "backup_overdue", "", "1 while the last good snapshot is over two intervals old.",
           _count("backup.overdue")),
    Metric("gauge", "backup_size_bytes", "", "Size of all snapshots.", _count("backup.size_bytes")),
    Metric("gauge", "outbox_items", "state", "Items in the Hindsight outbox.",
           _each("hindsight.outbox", "draft", "queued", "sent", "parked")),
    Metric("gauge", "outbox_oldest_age_seconds", "", "Age of the oldest outbox item that is no draft.",
           _outbox_age),
    Metric("gauge", "outbox_size_bytes", "", "Size of the outbox.", _count("hindsight.outbox.size_bytes")),
    Metric("gauge", "loop_lag_seconds", "loop", "Worst delay of a host loop in the last probe interval.",
           _loop_lags),
    Metric("counter", "process_cpu_seconds_total", "", "CPU time of Agent Zero's process.",
           lambda now: {(): process_time()}),
    Metric("gauge", "process_resident_memory_bytes", "", "Its resident memory at the last probe.",
           _measure("health.process.rss_bytes")),
    Metric("gauge", "process_threads", "", "Its threads at the last probe.",
           _measure("health.process.threads")),
    Metric("gauge", "process_open_fds", "", "Its open descriptors at the last probe.",
           _measure("health.process.descriptors")),
    Metric("gauge", "process_max_fds", "", "Its limit of descriptors.",
           _measure("health.process.descriptor_limit")),
    Metric("gauge", "start_time_seconds", "", "When the plugin began to count, in epoch seconds.",
           _measure("telemetry.started_at")),
)
# fmt: on
