from helpers.core.events import RecallEnded
from helpers.core.outcomes import Outcome
from helpers.report.telemetry import Telemetry
from tests.unit.fakes import settings


def reported(recalls, **saved):
    effective, stats = settings(**saved), {}
    telemetry = Telemetry(lambda: effective)
    for recall in recalls:
        telemetry(recall)
    telemetry.write_into(stats)
    return stats["telemetry"]


def test_latency_covers_the_newest_recalls_and_leaves_out_skips():
    recalls = [RecallEnded("native", "default", Outcome.OK, ms / 1000) for ms in [9000, *range(1, 101)]]
    latency = reported([*recalls, RecallEnded("native", "default", Outcome.BREAKER_OPEN, 0)])["latency"]
    figures = [round(latency[key], 3) for key in ("count", "avg_ms", "p50", "p95_ms", "p99", "max_ms")]
    assert figures == [100, 50.5, 50, 95, 99, 100]


def test_switched_off_it_keeps_its_keys_and_counts_nothing():
    telemetry = reported(
        [RecallEnded("native", "default", Outcome.FAILED, 1, "down")], telemetry_enabled=False
    )
    assert (telemetry["counters"]["recall_failed"], telemetry["last_error"]) == (0, None)
