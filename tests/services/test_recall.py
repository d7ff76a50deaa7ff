"""What the real server's memories look like in a prompt, and what a turn does when they do not come."""

import threading

import pytest

from helpers.core.outcomes import PlainError
from tests.harness import eventually

from .bank import unique
from .fault_proxy import FaultProxy
from .rig import prefixed

RECALL = "/recall"
KILN, WHEEL = "The kiln runs at 1240 degrees.", "The wheel turns anticlockwise."


@pytest.fixture
def seeded(rig, server):
    rig.configure(retain_enabled=False)
    server.seed(rig.bank(), KILN, WHEEL)


def test_a_bank_that_does_not_exist_yet_is_not_a_failure(rig, proxy):
    for number in range(4):
        assert rig.chat().ask(f"Question {number}") == ""

    assert rig.outcomes("recall") == ["no_results"] * 4
    assert len(proxy.seen(RECALL)) == 4
    assert not rig.open_problems()


def test_a_message_is_recalled_once_and_its_block_kept_for_later_steps(rig, proxy, seeded):
    chat = rig.chat()
    block = chat.ask("How hot does the kiln run?")

    assert KILN in block
    assert [chat.step(), chat.ask("yes, go on", interrupts=True)] == [block, block]
    assert [request.json["query"] for request in proxy.seen(RECALL)] == ["How hot does the kiln run?"]
    assert chat.ask("thanks") == chat.ask("/compact now") == ""
    assert len(proxy.seen(RECALL)) == 1


def test_what_native_recall_gave_is_left_out(rig, seeded):
    block = rig.chat().ask("Tell me of the kiln and the wheel", native=f"# Memories\n\n{KILN.upper()}")

    assert WHEEL in block
    assert "1240" not in block


def test_a_fact_is_found_as_soon_as_it_is_stored_without_waiting_for_observations(rig, proxy):
    assert rig.tool("recall", query="kiln").startswith("Nothing")
    assert rig.chat().ask("How hot does the kiln run?") == ""

    rig.tool("retain", content=KILN, async_mode=False)

    assert KILN in rig.chat().ask("How hot does the kiln run?")  # The retain emptied the cache, too.
    asked = proxy.seen(RECALL)[-1].json
    assert (sorted(asked["types"]), asked["prefer_observations"]) == (
        ["experience", "observation", "world"],
        True,
    )


def test_the_same_query_is_answered_from_the_cache_until_it_expires(rig, proxy, seeded):
    assert rig.chat().ask("kiln degrees") == rig.chat().ask("kiln degrees") != ""
    assert len(proxy.seen(RECALL)) == 1

    assert rig.chat("another project").ask("kiln degrees") == ""
    rig.skip(61)
    rig.chat().ask("kiln degrees")
    assert len(proxy.seen(RECALL)) == 3


def test_a_late_answer_serves_the_next_step(rig, proxy, seeded):
    rig.configure(recall_deadline_ms=50)
    proxy.hang(RECALL)
    chat = rig.chat()

    assert chat.ask("How hot does the kiln run?") == chat.step() == ""
    eventually(lambda: proxy.seen(RECALL))
    proxy.heal()

    assert KILN in eventually(chat.step)
    assert rig.outcomes("recall") == ["timeout", "late"]
    assert len(proxy.seen(RECALL)) == 1


def test_a_late_answer_never_serves_another_message_or_bank(rig, proxy, seeded):
    rig.configure(recall_deadline_ms=50)
    proxy.hang(b"kiln")
    chat = rig.chat()
    chat.ask("How hot does the kiln run?")
    rig.configure(recall_deadline_ms=60_000, max_memories=1)

    assert WHEEL in chat.ask("Which way the wheel turns")
    proxy.heal()
    eventually(lambda: not rig.backend.watchdog.snapshot())
    assert KILN not in chat.step()

    chat.project = "elsewhere"
    assert chat.step() == ""


def test_an_outright_question_about_memory_gets_the_longer_deadline(rig, proxy, seeded):
    rig.configure(recall_deadline_ms=20, recall_force_deadline_ms=60_000)
    proxy.hang(RECALL, seconds=0.3)

    assert KILN in rig.chat().ask("Do you remember how hot the kiln runs?")
    proxy.hang(RECALL)
    assert rig.chat().ask("How hot does the kiln run?") == ""


def test_mostly_late_recalls_are_explained_once(rig, proxy, seeded):
    rig.configure({"per_subdir_breaker_threshold": 50}, recall_deadline_ms=20)
    proxy.hang(RECALL)
    chat = rig.chat()
    for number in range(6):
        chat.ask(f"Question {number}")

    [notice] = rig.told("hindsight_slow")
    assert "reranker" in notice.message
    assert rig.backend.snapshot()["deadline_miss_rate"] == {rig.bank(): 1.0}
    eventually(lambda: len(rig.backend.watchdog.snapshot()) == 1)  # One call in flight for the chat.


def test_an_outage_is_not_an_empty_bank_and_opens_only_that_banks_breaker(rig, proxy, seeded):
    proxy.cut(RECALL)
    for number in range(10):
        rig.chat().ask(f"Question {number}")

    assert rig.outcomes("recall") == ["failed"] * 2 + ["skipped_breaker"] * 8
    assert len(proxy.seen(RECALL)) == 2
    assert "paused" in rig.open_problems()["hindsight_failing"]
    assert rig.backend.snapshot()["breakers"][rig.bank()]["state"] == "open"

    proxy.heal()
    rig.chat("another project").ask("Question")
    assert len(proxy.seen(RECALL)) == 3
    rig.skip(91)
    assert KILN in rig.chat().ask("kiln degrees")
    assert not rig.open_problems()


def test_a_namesake_on_another_server_has_its_own_breaker_and_bucket(rig, server):
    bank, bucket = (
        unique(),
        {"rate_limiter_enabled": True, "rate_limiter_burst": 2, "rate_limiter_max_per_min": 1},
    )
    rig.configure(bucket, bank_scope="explicit", bank_id=bank, retain_enabled=False)
    server.seed(bank, KILN)
    with FaultProxy() as dead:
        rig.of_project["away"] = prefixed(base_url=dead.url)
        for number in range(3):
            rig.chat("away", agent=1).ask(f"Question {number}")

        assert KILN in rig.chat(agent=1).ask("kiln degrees")
        assert rig.tool("retain", content=WHEEL, async_mode=False).startswith("Stored")
        rig.chat("away").ask("Once more")
        assert len(dead.requests) == 2
        states = {name: breaker["state"] for name, breaker in rig.backend.snapshot()["breakers"].items()}
        assert states == {bank: "open", f"{bank} at {rig.settings.hindsight_base_url}": "closed"}

    del rig.of_project["away"]
    rig.backend.retire_unused()
    eventually(lambda: not rig.open_problems())


def test_a_corrected_key_does_not_wait_for_the_cooldown(rig, seeded):
    right = rig.settings.hindsight_api_key
    rig.chat().ask("It worked before the key was mistyped")
    rig.configure(api_key="not-the-key-123")
    for number in range(3):
        rig.chat().ask(f"Question {number}")
    assert "hindsight_api_key" in rig.open_problems()["hindsight_failing"]

    rig.configure(api_key=right)
    assert KILN in rig.chat().ask("kiln degrees")


@pytest.mark.parametrize("change", [{"enabled": False}, {"bank_scope": "explicit", "bank_id": "other"}])
def test_the_notice_of_a_bank_that_is_no_longer_used_closes(rig, proxy, change):
    proxy.cut()
    rig.configure(retain_enabled=False)
    rig.chat().ask("Question")
    rig.backend.retire_unused()
    rig.skip(0)
    assert "hindsight_failing" in rig.open_problems()

    rig.configure(**change)
    rig.backend.retire_unused()
    eventually(lambda: not rig.open_problems())


def test_each_bank_has_a_bucket_that_a_persons_message_passes(rig, proxy):
    rig.configure({"rate_limiter_enabled": True, "rate_limiter_burst": 2, "rate_limiter_max_per_min": 1})
    for number in range(4):
        rig.chat(agent=1).ask(f"Question {number}")
    rig.chat("another project", agent=1).ask("Question")
    assert len(proxy.seen(RECALL)) == 3

    rig.chat().ask("A question of the user's")
    assert len(proxy.seen(RECALL)) == 4


@pytest.mark.parametrize(
    "paste", ["汉字文本测试" * 200, ("INFO " + "-" * 70 + "\n") * 12], ids=["dense", "log"]
)
def test_a_question_after_a_long_paste_finds_its_answer(rig, proxy, server, paste):
    rig.configure(retain_enabled=False)
    server.seed(rig.bank(), KILN)

    assert KILN in rig.chat().ask(f"{paste}\nkiln degrees")
    assert proxy.seen(RECALL)[0].json["query"].endswith("kiln degrees")


def test_a_query_that_is_too_long_is_shortened_and_a_refusal_trips_no_breaker(rig, proxy, seeded):
    too_long = {"detail": "Query too long: 700 tokens exceeds maximum of 500."}
    proxy.answer(lambda request: len(request.body) > 500, too_long, status=400)
    assert KILN in rig.chat().ask("..... " * 90 + "kiln degrees")

    proxy.answer(RECALL, too_long, status=400, times=4)
    for number in range(4):
        rig.chat().ask(f"Question {number}")
    assert rig.outcomes("recall")[1:] == ["rejected"] * 4
    assert KILN in rig.chat().ask("kiln degrees")


def test_the_block_is_capped_by_count_and_characters(rig, server):
    rig.configure(retain_enabled=False, max_memories=3, recall_max_tokens=4000)
    server.seed(rig.bank(), *(f"Kiln {number} " + "is hot " * 30 for number in range(6)))

    assert rig.chat().ask("kiln is hot").count("\n- ") == 3
    rig.configure(max_block_chars=500)
    assert 400 < len(rig.chat().ask("kiln is hot")) <= 500


def test_the_recall_tool_shows_text_only_and_takes_arguments_as_strings(rig, proxy, server):
    server.seed(rig.bank(), KILN, WHEEL, metadata={"bulk": "x" * 20_000}, tags=["studio"])

    reply = rig.tool("recall", query="kiln wheel", max_tokens="5", types="world, experience", tags="studio")

    assert KILN in reply
    assert WHEEL in reply
    assert len(reply) < 400
    assert rig.tool("recall", query="kiln", tags='["other"]', tags_match="ANY_STRICT").startswith("Nothing")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({}, "`query` is required"),
        ({"query": "?!"}, "no word"),
        ({"query": "kiln", "budget": "huge"}, "one of low, mid, high"),
        ({"query": "kiln", "max_tokens": "many"}, "whole number"),
        ({"query": "kiln", "types": "rumour"}, "world, experience, observation"),
    ],
)
def test_a_bad_tool_argument_is_named_and_not_sent(rig, proxy, arguments, complaint):
    with pytest.raises(PlainError, match=complaint):
        rig.tool("recall", **arguments)
    assert not proxy.requests


def test_reflect_as_a_tool_and_as_the_recall_method(rig, proxy, seeded):
    assert "1240" not in rig.tool("reflect", query="kiln degrees")
    assert "Evidence: " in rig.tool("reflect", query="kiln degrees", include_facts="true")

    rig.configure(recall_method="reflect")
    assert "mock response" in rig.chat().ask("How hot does the kiln run?")
    assert not proxy.seen(RECALL)


def test_a_score_floor_and_tags_narrow_the_recall(rig, seeded):
    rig.configure(recall_min_score=2)
    assert rig.chat().ask("kiln degrees") == ""

    rig.configure(recall_min_score=0.1)
    assert KILN in rig.chat().ask("kiln degrees")

    rig.configure(recall_tags=["other"], recall_tags_match="any_strict")
    assert rig.chat().ask("kiln degrees") == ""
    assert not rig.open_problems()


def test_many_loops_share_one_client_and_stopping_closes_it(rig, seeded):
    before, blocks = set(threading.enumerate()), []

    def ask(number):
        blocks.append(rig.chat().ask(f"kiln degrees {number}"))

    threads = [threading.Thread(target=ask, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [KILN in block for block in blocks] == [True] * 4

    rig.backend.stop()
    # The proxy keeps a thread for each open connection.
    eventually(lambda: set(threading.enumerate()) <= before, timeout=3)
