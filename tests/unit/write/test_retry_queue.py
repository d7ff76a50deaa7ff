import errno
import os

import pytest

from helpers.core.events import Problem
from helpers.write.retry_queue import QueuedJob, RetryQueue
from tests.unit.fakes import FakeClock, RecordedEvents


def job(history, chat="chat", scope="default"):
    return QueuedJob(scope=scope, kind="fragments", chat=chat, history=history)


def put(queue, queued, secrets, most):
    queue.finish(queue.put(queued, secrets, most), succeeded=False)


def drained(queue, scope="default"):
    histories = []
    while claimed := queue.claim(scope, "fragments"):
        histories.append(claimed[1].history)
        queue.finish(claimed[0], succeeded=True)
    return histories


@pytest.fixture
def events():
    return RecordedEvents()


@pytest.fixture
def reopen(tmp_path, events):
    return lambda: RetryQueue(tmp_path, FakeClock(), events)


def test_jobs_survive_a_restart_redacted_and_stay_in_their_scope(reopen, tmp_path):
    put(reopen(), job("the door code is swordfish \ud83d"), {"DOOR": "swordfish"}, most=9)
    put(reopen(), job("other", scope="projects/b"), {}, most=9)
    assert not any("swordfish" in path.read_text() for path in tmp_path.iterdir())
    assert drained(reopen()) == ["the door code is §§secret(DOOR) ?"]
    assert (drained(reopen()), drained(reopen(), "projects/b")) == ([], ["other"])


def test_each_turn_of_a_growing_chat_is_queued_once_with_some_context(reopen):
    queue, turns = reopen(), [letter * 3000 for letter in "abc"]
    for history in (turns[0], turns[0] + turns[1], "".join(turns), "after the reset"):
        put(queue, job(history), {}, most=9)
    assert drained(reopen()) == [turns[0], "a" * 1000 + turns[1], "b" * 1000 + turns[2], "after the reset"]


def test_only_what_the_model_read_is_discarded(reopen):
    queue = reopen()
    for history in ("cut off by the clamp", "read again"):
        put(queue, job(history), {}, most=9)
    queue.discard_covered(job("by the clamp, read again, and more"), {})
    assert drained(reopen()) == ["cut off by the clamp"]


def test_a_job_that_is_running_or_was_just_refused_is_not_handed_out(tmp_path, events):
    clock = FakeClock()
    queue = RetryQueue(tmp_path, clock, events)
    path = queue.put(job("refused"), {}, most=9)
    assert drained(queue) == []
    queue.finish(path, succeeded=False, refused=True)
    assert drained(queue) == []
    clock.now += 600
    assert drained(queue) == ["refused"]


def test_past_the_limit_the_oldest_goes_and_the_user_is_told(reopen, events):
    queue = reopen()
    for chat in "abc":
        put(queue, job(f"said in {chat}", chat), {}, most=2)
    assert drained(reopen()) == ["said in b", "said in c"]
    assert "memorize_queue_max_jobs" in events.of(Problem)[0].message


def test_neither_a_failing_job_nor_a_damaged_file_blocks_the_rest(reopen, tmp_path, events):
    (tmp_path / "0.json").write_text("{cut")
    queue = reopen()
    for chat in "ab":
        put(queue, job(chat, chat), {}, most=9)
    queue.finish(queue.claim("default", "fragments")[0], succeeded=False)
    assert drained(queue) == ["b", "a"]
    assert "0.json" in events.of(Problem)[0].message and (tmp_path / "0.json").exists()


def test_a_half_written_file_is_removed_at_the_next_start(reopen, tmp_path):
    (tmp_path / "1.tmp").write_text('{"history": "priv')
    reopen().open()
    assert not list(tmp_path.iterdir())


def test_a_job_that_the_disk_refuses_runs_from_ram_or_is_written_later(reopen, events, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    queue = reopen()
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", refuse)
        disk.setattr(os, "unlink", refuse)
        put(queue, job("run meanwhile"), {}, most=9)
        put(queue, job("still waiting", scope="projects/b"), {}, most=9)
        assert drained(queue) == ["run meanwhile"]
    assert "No space left" in events.of(Problem)[0].message

    put(queue, job("later", scope="projects/b"), {}, most=9)
    assert (drained(reopen()), drained(reopen(), "projects/b")) == ([], ["still waiting", "later"])
