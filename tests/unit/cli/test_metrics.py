import prometheus_client.core

from helpers.core.events import RecallEnded
from helpers.core.outcomes import Outcome
from helpers.report.metrics import METRICS, Reading
from helpers.report.metrics_tally import Tally
from helpers.report.metrics_text import Exposition
from tests.scenarios.ops.support import samples


def read(name, stats, tally=None):
    (metric,) = [metric for metric in METRICS if metric.name == name]
    tally = tally or Tally()
    return metric.read(Reading(stats, tally, tally.histograms(prometheus_client)))


def test_labels_stay_bounded_and_nothing_is_left_uncounted():
    stores = {f"store{number:03}": {"memories": number} for number in range(250)}
    sizes = read("store_memories", {"stores": stores})
    assert (len(sizes), sizes["store249",], sum(sizes.values())) == (21, 249, sum(range(250)))
    lags = {"AgentContext": 0.1, "chat-a1": 3, "chat-b2": 1}
    assert read("loop_lag_seconds", {"health": {"loop_lag_sec": lags}}) == {
        ("AgentContext",): 0.1,
        ("(other)",): 3,
    }


def test_a_bucket_includes_its_bound_and_skipped_recalls_are_not_timed():
    tally = Tally()
    for outcome, seconds in ((Outcome.OK, 0.1), (Outcome.TIMEOUT, 500), (Outcome.BREAKER_OPEN, 0)):
        tally(RecallEnded("native", "default", outcome, seconds))
    buckets = dict(read("recall_duration_seconds", {}, tally)["native",][0])
    assert [buckets[bound] for bound in ("0.025", "0.1", "120.0", "+Inf")] == [0, 1, 1, 2]


def test_latencies_from_before_the_library_was_found_are_counted_once():
    tally = Tally()
    tally(RecallEnded("hindsight", "bank", Outcome.OK, 2))
    tally.histograms(prometheus_client)
    tally(RecallEnded("hindsight", "bank", Outcome.OK, 3))

    buckets, total = read("recall_duration_seconds", {}, tally)["hindsight",]

    bounds = "0.005 0.025 0.1 0.25 0.5 1.0 2.5 5.0 10.0 30.0 120.0 +Inf"
    assert buckets == list(zip(bounds.split(), [0] * 6 + [1] + [2] * 5, strict=True))
    assert total == 5


def test_kept_text_is_never_stale():
    tally, idle = Tally(), {"state": "closed"}
    stats = {"stores": {}, "status": {"problems": []}, "breaker": idle, "hindsight": {"breakers": {}}}
    stats |= {"per_subdir_breaker": {}, "utility_breaker": {}, "breakers_opened": {}}
    stats |= {"health": {"loop_lag_sec": {}}}
    stats["health"]["loop_lag_sec"]["JobLoop"] = 1
    exposition = Exposition(tally)
    exposition.text(prometheus_client, stats)

    tally(RecallEnded("native", "default", Outcome.OK, 0.25))
    idle["state"] = "open"
    stats["health"]["loop_lag_sec"].clear()

    found = samples(exposition.text(prometheus_client, stats).decode())
    assert found["recalls_total", "native", "ok"] == found["breakers", "native", "global", "open"] == 1
    assert found["recall_duration_seconds_sum", "native"] == 0.25
    assert exposition.text(prometheus_client, stats).count(b"# TYPE") == len(METRICS)
    assert ("loop_lag_seconds", "JobLoop") not in found
