import json

import pytest

from helpers.app.file_log import FILE_NAME, MOST_WAITING, FileLog
from helpers.core.events import Counted, EventStream, Problem, RecallEnded, Recovered
from helpers.core.outcomes import Outcome
from helpers.core.settings import resolve
from helpers.guards.bulkhead import Bulkhead
from helpers.hindsight.events import Activity


@pytest.fixture
def log(tmp_path, monkeypatch):
    """Writes events under some settings, and gives everything that was emitted."""
    monkeypatch.delenv("A0_LOGS_DIR", raising=False)
    events, seen, current = EventStream(), [], []
    file_log = FileLog(tmp_path, lambda: current[-1], Bulkhead(lambda: 0, events, lambda: 2), events)
    events.subscribe(seen.append)

    def write(*emitted, **saved):
        current.append(
            resolve({f"file_log_{key}": value for key, value in ({"enabled": True} | saved).items()})[0]
        )
        for event in emitted:
            events.emit(event)
        file_log.flush()
        return seen

    return write


def records(folder, name=FILE_NAME):
    return [json.loads(line) for line in (folder / name).read_text().splitlines()]


def test_both_backends_are_recorded_with_sizes_and_latency_and_redacted(tmp_path, log):
    detail = "refused Bearer 4fT9xQ2mV7bN1cZ8kL3p \ud83d\nsecond line"
    log(
        RecallEnded("native", "default", Outcome.OK, 0.25),
        Activity("retain", "parked", "team", "c", 2, 1, 90, 0, detail),
    )

    native, hindsight = records(tmp_path / "usr/logs")
    assert (
        native.items() >= {"event": "recall_ended", "level": "util", "outcome": "ok", "seconds": 0.25}.items()
    )
    assert hindsight.items() >= {"level": "error", "bank": "team", "seconds": 2, "chars_sent": 90}.items()
    assert hindsight["detail"].startswith("refused Bearer [redacted]")


def test_it_is_off_by_default_and_honours_the_level(tmp_path, log):
    log(Problem("any", "", "Title", "Message"), enabled=None)
    assert not (tmp_path / "usr").exists()

    quiet = Counted("a", "b"), Recovered("any", ""), RecallEnded("native", "default", Outcome.OK, 0)
    log(*quiet, RecallEnded("native", "default", Outcome.TIMEOUT, 5), level="warning")
    assert [record["outcome"] for record in records(tmp_path / "usr/logs")] == ["timeout"]


def test_a_recovery_is_written_only_after_its_problem(tmp_path, log):
    log(
        Recovered("any", ""),
        Problem("any", "", "Title", "Message"),
        Recovered("any", ""),
        Recovered("any", ""),
    )

    assert [record["event"] for record in records(tmp_path / "usr/logs")] == ["problem", "recovered"]


def test_rotation_keeps_the_newest_whole_lines_in_order(tmp_path, log):
    log(*(Counted("a", "b", number) for number in range(100)), max_bytes=1000, backup_count=2)

    folder, names = tmp_path / "usr/logs", [f"{FILE_NAME}.2", f"{FILE_NAME}.1", FILE_NAME]
    assert sorted(path.name for path in folder.iterdir()) == sorted(names)
    assert max(path.stat().st_size for path in folder.iterdir()) <= 1000
    amounts = [record["amount"] for name in names for record in records(folder, name)]
    assert amounts == list(range(100 - len(amounts), 100))


@pytest.mark.parametrize(
    "typed", ["usr/logs/../plugins", "{root}/outside", "usr/logs/link", "usr/logs-other"]
)
def test_a_folder_outside_the_logs_is_refused(tmp_path, log, typed):
    (tmp_path / "usr/logs").mkdir(parents=True)
    (tmp_path / "usr/logs/link").symlink_to(tmp_path)

    seen = log(Counted("a", "b"), dir=typed.format(root=tmp_path))

    assert list(tmp_path.rglob(FILE_NAME)) == [tmp_path / "usr/logs" / FILE_NAME]
    assert "file_log_dir must lie under" in seen[-1].message


def test_a_folder_under_the_logs_or_the_variable_is_used(tmp_path, log, monkeypatch):
    log(Counted("a", "b"), dir="usr/logs/memory")
    monkeypatch.setenv("A0_LOGS_DIR", str(tmp_path / "volume"))
    log(Counted("a", "b"))

    assert len(records(tmp_path / "usr/logs/memory")) == len(records(tmp_path / "volume")) == 1


def test_lines_that_cannot_be_written_or_kept_are_counted(tmp_path, log):
    (tmp_path / "usr").write_text("a file in the way")
    problem, dropped = log(Counted("a", "b"))[-2:]
    assert (problem.kind, dropped) == ("file_log", Counted("file_log", "dropped", 1))

    (tmp_path / "usr").unlink()
    seen = log(*[Counted("a", "b")] * (MOST_WAITING + 4))
    assert seen[-2:] == [Recovered("file_log", ""), Counted("file_log", "dropped", 5)]
