import pytest

from helpers.core.events import Problem
from helpers.native.retry_queue import QueuedJob, RetryQueue
from tests.unit.fakes import RecordedEvents


def job(history, chat="chat", scope="default"):
    return QueuedJob(scope=scope, kind="fragments", chat=chat, history=history)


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
    return lambda: RetryQueue(tmp_path, events)


def test_jobs_survive_a_restart_redacted_and_stay_in_their_scope(reopen, tmp_path):
    reopen().put(job("the door code is swordfish \ud83d"), {"DOOR": "swordfish"}, most=9)
    reopen().put(job("other", scope="projects/b"), {}, most=9)
    assert not any("swordfish" in path.read_text() for path in tmp_path.iterdir())
    assert drained(reopen()) == ["the door code is §§secret(DOOR) ?"]
    assert (drained(reopen()), drained(reopen(), "projects/b")) == ([], ["other"])


def test_a_longer_history_replaces_its_beginning_but_not_one_from_before_a_reset(reopen):
    queue = reopen()
    for history in ("one", "one two", "after the reset"):
        queue.put(job(history), {}, most=9)
    assert drained(reopen()) == ["one two", "after the reset"]


def test_past_the_limit_the_oldest_goes_and_the_user_is_told(reopen, events):
    queue = reopen()
    for chat in "abc":
        queue.put(job(f"said in {chat}", chat), {}, most=2)
    assert drained(reopen()) == ["said in b", "said in c"]
    assert "memorize_queue_max_jobs" in events.of(Problem)[0].message


def test_neither_a_failing_job_nor_a_damaged_file_blocks_the_rest(reopen, tmp_path, events):
    (tmp_path / "0.json").write_text("{cut")
    queue = reopen()
    for chat in "ab":
        queue.put(job(chat, chat), {}, most=9)
    queue.finish(queue.claim("default", "fragments")[0], succeeded=False)
    assert drained(queue) == ["b", "a"]
    assert "0.json" in events.of(Problem)[0].message and (tmp_path / "0.json").exists()
