"""A disk that refuses the outbox for a while. No server listens, so everything stays in the outbox."""

import threading

import pytest

from helpers.core.outcomes import PlainError
from helpers.hindsight.database import unwritable
from helpers.hindsight.events import Activity
from helpers.hindsight.outbox import backlog
from tests.services.fault_proxy import FaultProxy
from tests.services.rig import LONG_ANSWER, Rig
from tests.unit.fakes import FakeClock, make_disk_flaky


@pytest.fixture
def rig(tmp_path):
    with FaultProxy() as nobody:
        yield (rig := Rig(tmp_path, nobody.url))
        rig.close()


def refuse_writes(rig, refused):
    async def switch(parts):
        parts.database.execute(f"PRAGMA query_only = {refused}")

    rig.backend.submit(switch).result()


def contents(rig):
    async def read(parts):
        return [entry.item.document["content"] for entry in parts.outbox.page(None, 0, 100)]

    return rig.backend.submit(read).result()


def test_a_turn_is_whole_although_the_disk_refused_its_first_line(rig):
    chat = rig.chat()
    refuse_writes(rig, True)
    chat.conversation.user_said(chat.workspace, "The kiln runs hot.")
    refuse_writes(rig, False)
    chat.answer()
    assert contents(rig) == [f"User: The kiln runs hot.\n\nAssistant: {LONG_ANSWER}"]


def test_refused_turns_are_written_once_and_in_order_when_the_disk_is_back(rig):
    refuse_writes(rig, True)
    for message in ("One.", "Two."):
        rig.chat().tell(message)
    with pytest.raises(PlainError, match="the outbox cannot be written"):
        rig.tool("retain", content="A note.")
    assert not contents(rig) and "wait in RAM" in rig.open_problems()["hindsight_outbox_unwritable"]

    refuse_writes(rig, False)
    rig.backend.try_disk()
    assert [text[:10] for text in contents(rig)] == ["User: One.", "User: Two."]
    assert "hindsight_outbox_unwritable" not in rig.open_problems()


def test_with_no_line_waiting_the_notice_closes_once_the_disk_is_back_and_not_before(rig):
    rig.backend.clock = FakeClock()
    refuse_writes(rig, True)
    rig.backend.events.emit(unwritable(OSError("the sender met this")))
    for refused in (True, True, False):
        refuse_writes(rig, refused)
        rig.backend.try_disk()
        assert not contents(rig) and bool(rig.open_problems()) == refused


def test_a_disk_that_is_slow_to_refuse_is_tried_for_a_tenth_of_the_time_at_most(rig, monkeypatch):
    rig.backend.clock = clock = FakeClock()
    trials, answer = [], threading.Event()
    monkeypatch.setattr("helpers.hindsight.backend.touch", lambda _: trials.append(answer.wait()))

    def tick(seconds):
        for _ in range(seconds):
            rig.backend.try_disk()
            clock.now += 1

    tick(5)
    answer.set()
    contents(rig)
    tick(45)
    assert not contents(rig) and len(trials) == 1
    tick(1)
    assert not contents(rig) and len(trials) == 2


def test_a_stop_writes_what_waits_in_ram(rig):
    refuse_writes(rig, True)
    rig.chat().tell("One.")
    refuse_writes(rig, False)

    rig.restart()

    assert [text[:10] for text in contents(rig)] == ["User: One."]


def test_past_the_limit_new_turns_are_refused_aloud(rig, monkeypatch):
    monkeypatch.setattr(backlog, "MOST_LINES", 2)
    refuse_writes(rig, True)
    for message in ("One.", "Two."):
        rig.chat().tell(message)
        contents(rig)
    assert "already wait for the disk" in [e for e in rig.seen if isinstance(e, Activity)][-1].detail

    refuse_writes(rig, False)
    rig.backend.backlog.retry()
    assert [text[:10] for text in contents(rig)] == ["User: One."]


def test_a_sound_outbox_on_a_flaky_disk_is_not_set_aside(rig, monkeypatch):
    rig.chat().tell("One.")
    with monkeypatch.context() as disk:
        make_disk_flaky(disk, "helpers.hindsight.database._open")
        rig.restart()
        rig.chat().tell("Two.")

    rig.backend.backlog.retry()
    assert [text[:10] for text in contents(rig)] == ["User: One.", "User: Two."]
    assert not rig.told("hindsight_outbox_damaged")
