from pathlib import Path

import pytest

from helpers.core.events import RecallEnded
from helpers.core.features import FEATURES
from helpers.core.outcomes import Outcome
from helpers.report.catalog import catalog
from helpers.report.figures import figures
from helpers.report.last_hour import LastHour
from helpers.report.last_recalls import KEPT, LastRecall, LastRecalls
from helpers.report.progress import progress
from helpers.report.remedies import remedies
from helpers.report.verdict import verdict_of
from tests.unit.fakes import FakeClock


def problem(kind, severity="warning"):
    return {"kind": kind, "scope": "default", "severity": severity}


def test_the_chart_leaves_skips_out_of_the_latency_and_forgets_after_an_hour():
    clock = FakeClock()
    hour = LastHour(clock)
    for outcome, seconds in ((Outcome.OK, 0.1), (Outcome.TIMEOUT, 0.5), (Outcome.BREAKER_OPEN, 0)):
        hour.add(RecallEnded("native", "default", outcome, seconds))
    minute = {"found": 1, "empty": 0, "skipped": 1, "failed": 1, "avg_ms": 300, "max_ms": 500}

    assert hour.snapshot()[-1] == minute
    clock.now += 59 * 60
    assert hour.snapshot()[0] == minute
    clock.now += 60
    assert not any(minute["found"] for minute in hour.snapshot())


def test_a_late_answer_updates_its_recall_and_only_the_newest_are_kept():
    recalls = LastRecalls(FakeClock())

    def note(at, memories=()):
        recalls.note(
            LastRecall("native", "default", "chat", at, str(at), Outcome.TIMEOUT, 5, "5 s", memories)
        )

    for at in range(KEPT + 1):
        note(at)
    note(KEPT, [("Late.", 0.9)])

    shown = recalls.snapshot()
    assert [recall["question"] for recall in shown] == [str(at) for at in range(KEPT, 0, -1)]
    assert (shown[0]["why"], shown[0]["memories"]) == (
        "It timed out: 5 s.",
        [{"text": "Late.", "score": 0.9}],
    )


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ([], "healthy"),
        (["memory_failing", "hindsight_held"], "degraded"),
        (["memory_failing", "store_damaged"], "attention"),
        (["store_swap_held"], "attention"),
        (["a_new_kind"], "attention"),
    ],
)
def test_the_verdict_asks_for_attention_only_when_waiting_will_not_do(kinds, expected):
    assert verdict_of(map(problem, kinds)) == expected


@pytest.mark.parametrize("kind", ["store_folder", "hindsight_outbox_full", "hindsight_new", "file_log"])
def test_a_remedy_leads_to_a_card_that_exists(kind):
    assert remedies(problem(kind), {})[0]["card"] in {feature.id for feature in FEATURES}


@pytest.mark.parametrize(
    ("state", "action"), [("not_installed", "local_install"), ("crashed", "local_start")]
)
def test_a_local_server_that_is_down_is_installed_or_started(state, action):
    stats = {"project_memory": {"local_server": {"state": state}}}

    assert remedies(problem("hindsight_local"), stats)[0]["body"] == {"action": action}


@pytest.mark.parametrize(
    ("state", "label"), [("not_installed", "Not installed. No disk."), ("stopped", "Idle.")]
)
def test_a_failed_installation_stays_on_its_card_until_one_succeeds(state, label):
    stats = {
        "stores": {},
        "metrics": {"library": "1.0"},
        "status": {"recent": [{"kind": "hindsight_local_install", "message": "No disk."}]},
        "project_memory": {"local_server": {"state": state, "message": "Idle."}},
    }

    assert progress(stats, {})["features"]["hindsight_local"][0]["label"] == label


def test_every_feature_has_one_card():
    cards = [card["id"] for group in catalog() for card in group["features"]]

    assert sorted(cards) == sorted(feature.id for feature in FEATURES)


def test_a_feature_without_chosen_figures_shows_its_own_section():
    stats = {"patches": {"embed_once": {"status": "applied", "mends": "Prose.", "reason": None, "acted": 3}}}

    assert [(figure["label"], figure["value"]) for figure in figures(stats)["embed_once"]] == [
        ("status", "applied"),
        ("acted", 3),
    ]


def test_the_thumbnail_is_square_and_small():
    png = (Path(__file__).parents[3] / "webui/thumbnail.png").read_bytes()

    assert png[16:20] == png[20:24]
    assert len(png) <= 20_000
