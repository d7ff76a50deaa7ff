"""The memorize watchdog and canceller, the utility model's breaker, and the queue of failed jobs."""

import itertools
import re

import pytest

from tests.harness import eventually

from .support import (
    FACT,
    NO_BREAKERS,
    NO_LEDGER,
    PREFERENCE,
    has_traceback,
    memory_prompts,
    notices,
    recalls,
    say_and_memorize,
    start_memorizing,
    summarize,
)

SECRET = "correct-horse-battery-staple"
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def queued(host):
    return [path.read_text() for path in (host.usr / "memory_hardening" / "memorize_queue").glob("*.json")]


def unfinished(chat):
    return [line for line in chat.log() if re.fullmatch(r"Memorizing [\w ]+\.\.\.", line["heading"])]


def test_a_slow_job_is_reported_at_the_soft_cap_and_still_stores_its_fact(host):
    provider = start_memorizing(host, {"memorize_watchdog_soft_cap_sec": 0.2})
    provider.fail("utility", "hang", kind="fragments")

    assert host.chat().say("I like green tea.").clean

    eventually(lambda: any("memorize_watchdog_soft_cap_sec" in notice for notice in notices(host)))
    assert any(job["warned_soft"] for job in host.stats()["memorize_watchdogs"].values())
    provider.heal()
    host.wait_for_memorize()
    assert PREFERENCE in host.texts()


def test_a_hung_job_is_really_cancelled_at_the_hard_cap_and_run_again_later(host):
    provider = start_memorizing(host, {"memorize_watchdog_hard_warn_sec": 3} | NO_BREAKERS)
    provider.fail("utility", "hang", kind="fragments")
    chat = host.chat()

    say_and_memorize(chat, "I like green tea.")

    [request] = provider.requests("utility", kind="fragments")
    eventually(lambda: request.abandoned)
    assert unfinished(chat) == []
    assert not has_traceback(chat.log())

    provider.heal()
    host.configure({"memorize_watchdog_hard_warn_sec": 300})
    say_and_memorize(host.chat(), "Hello")
    assert PREFERENCE in host.texts()


def test_the_hard_cap_never_strikes_between_a_delete_and_its_insert(host):
    provider = start_memorizing(host, {"memorize_watchdog_hard_warn_sec": 4} | NO_LEDGER)
    older = "The user prefers green tea in the morning, mostly."
    host.seed(older, area="fragments")
    # The first embedding of the fact finds what it replaces. The second is for its insert.
    sightings = itertools.count(1)
    provider.fail(
        "embedding", "hang", when=lambda request: request.text == PREFERENCE and next(sightings) > 1
    )

    assert host.chat().say("I prefer green tea in the morning.").clean
    eventually(provider.hanging)
    eventually(lambda: all(job["warned_hard"] for job in host.stats()["memorize_watchdogs"].values()))
    provider.heal()
    host.wait_for_memorize()

    assert {older, PREFERENCE} & set(host.texts())


def test_a_blocked_worker_is_reported_until_it_returns(host):
    provider = start_memorizing(host, {"memorize_hard_cancel_scan_sec": 0.3})
    provider.fail("embedding", "hang", when=lambda request: request.text == PREFERENCE)

    assert host.chat().say("I like green tea.").clean

    eventually(provider.hanging)
    workers = eventually(lambda: host.stats()["memorize_canceller"]["stuck_threads"])
    assert {"name", "ident", "alive_sec"} <= workers[0].keys()
    provider.heal()
    eventually(lambda: not host.stats()["memorize_canceller"]["stuck_threads"])


def test_a_failing_utility_model_is_paused_with_one_notice_and_recall_goes_on(host):
    provider = start_memorizing(host)
    provider.fail("utility", 401)
    chat = host.chat()
    say_and_memorize(chat, "I like green tea.")
    provider.forget_requests()

    for text in ("Hello", "Hello again"):
        say_and_memorize(chat, text)

    assert memory_prompts(provider) == []
    provider.heal()
    assert summarize(host, "Text"), "the host's other uses of the model are not paused"
    [notice] = notices(host)
    assert "utility model" in notice
    assert "API key" in notice
    assert not has_traceback(chat.log())
    assert "Incorrect API key" not in chat.history()
    assert unfinished(chat) == []
    assert recalls(host)


def test_failed_and_skipped_jobs_wait_on_disk_redacted_and_run_in_their_own_scope_after_a_restart(host):
    host.write("usr/secrets.env", f"DB_PASSWORD={SECRET}\n")
    provider = start_memorizing(host)
    provider.reply(
        "solutions", lambda request: [{"problem": "Leak", "solution": "Tape"}] * ("tape" in request.message)
    )
    provider.fail("utility", 500)
    say_and_memorize(host.chat("home"), f"I like green tea. My password is {SECRET} and my token {TOKEN}.")
    say_and_memorize(host.chat("home"), "The tape stopped the leak.")

    on_disk = "".join(queued(host))
    assert "green tea" in on_disk
    assert "tape" in on_disk
    assert SECRET not in on_disk
    assert TOKEN not in on_disk

    provider.heal()
    host.restart()
    say_and_memorize(host.chat(), "Hello")
    assert host.texts() == [FACT]

    say_and_memorize(host.chat("home"), "Hello")
    assert host.texts("home") == ["# Problem\n Leak\n# Solution\n Tape", PREFERENCE]
    assert queued(host) == []


def test_a_job_that_the_disk_refused_is_written_once_it_is_back_although_nobody_chats(host):
    def is_reported():
        return "memorize_queue_unwritable" in [
            problem["kind"] for problem in host.stats()["status"]["problems"]
        ]

    start_memorizing(host).fail("utility", 500)
    host.write("usr/memory_hardening/memorize_queue", "A file where the folder should be.")
    say_and_memorize(host.chat(), "I like green tea.")
    assert is_reported()

    (host.usr / "memory_hardening" / "memorize_queue").unlink()

    eventually(lambda: not is_reported())
    assert "green tea" in "".join(queued(host))


def test_a_job_that_fails_unseen_after_a_switch_off_is_run_again(host):
    provider = start_memorizing(host)
    provider.fail("utility", "hang", kind="fragments")
    assert host.chat().say("I like green tea.").clean
    eventually(lambda: provider.hanging("utility", kind="fragments"))
    host.toggle(False)
    provider.fail("embedding", 401)
    provider.heal("utility")
    host.wait_for_memorize()
    provider.heal()

    host.toggle(True)
    say_and_memorize(host.chat(), "Hello")

    assert host.texts() == [FACT, PREFERENCE]


def raise_once(where):
    """In a memorize job, after the model has answered."""
    from plugins._memory.helpers import memory_consolidation

    from helpers.log import LogItem

    owner, name = (
        (LogItem, "update") if where == "log" else (memory_consolidation, "create_memory_consolidator")
    )
    original = getattr(owner, name)

    def failing(*args, **kwargs):
        if where == "log" and "green tea" not in str(kwargs.get("memories")):
            return original(*args, **kwargs)
        setattr(owner, name, original)
        raise IndexError("list index out of range")

    setattr(owner, name, failing)


@pytest.mark.parametrize("where", ["log", "consolidation"])
def test_a_job_whose_error_the_host_swallows_is_run_again(real_host, where):
    start_memorizing(real_host, memory={"memory_memorize_consolidation": True})
    real_host.call(raise_once, where)
    say_and_memorize(real_host.chat(), "I like green tea.")
    assert real_host.texts() == [FACT]

    say_and_memorize(real_host.chat(), "Hello")

    assert real_host.texts() == [FACT, PREFERENCE]


def test_a_job_whose_embedder_fails_is_run_again(host):
    provider = start_memorizing(host, NO_BREAKERS | NO_LEDGER, {"memory_memorize_consolidation": True})
    provider.fail("embedding", 500)
    chat = host.chat()
    say_and_memorize(chat, "I like green tea.")
    assert not has_traceback(chat.log())

    provider.heal()
    say_and_memorize(host.chat(), "Hello")

    assert host.texts() == [FACT, PREFERENCE]


def test_the_queue_is_bounded_and_says_what_it_drops(host):
    provider = start_memorizing(host, {"memorize_queue_max_jobs": 4})
    provider.fail("utility", "refuse")

    for word in ("first", "second", "third"):
        say_and_memorize(host.chat(), f"The {word} chat.")

    assert len(queued(host)) == 4
    assert "first" not in "".join(queued(host))
    assert any("memorize_queue_max_jobs" in notice for notice in notices(host))
