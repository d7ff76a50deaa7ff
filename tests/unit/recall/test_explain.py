import asyncio
from dataclasses import replace

import pytest

from helpers.cli.installation import MEMORY_DEFAULTS
from helpers.core.outcomes import PlainError
from helpers.host.recall.own import recall_of
from helpers.recall import pipeline
from helpers.recall.data import Message
from helpers.recall.explain import NoChat, Trial
from helpers.steps import run
from helpers.store.pins import Pin, with_pin
from helpers.store.protocol import WriteRequest
from helpers.store.records import Record

OSLO, QUESTION = "The staging database lives in Oslo.", "Where does the staging database live?"
REPLICA, PLANTS = "The staging database has a replica far away.", "The office plants need water on Fridays."
THRESHOLD = "memory_recall_similarity_threshold"


def explain(rig, expected="", *off, question=QUESTION, memory=None, is_recall_on=True, **saved):
    asked = recall_of(MEMORY_DEFAULTS | (memory or {}))
    trial = Trial(asked, rig.ports(*off, **saved), lambda steps: steps(), is_recall_on)
    return asyncio.run(trial.explain(question, expected))


def texts(shown):
    return [memory["text"] for memory in shown]


def advised_threshold(memory):
    return float(memory["advice"].partition(f"{THRESHOLD} to ")[2].split()[0])


def test_it_shows_what_a_recall_injects_and_counts_nothing(rig):
    rig.seed(OSLO, PLANTS)
    rig.events.seen.clear()

    answer = explain(rig, "oslo")

    assert not rig.events.seen
    real = replace(recall_of(MEMORY_DEFAULTS), message=Message(QUESTION, QUESTION), chat=NoChat())
    injected = asyncio.run(run(pipeline.RECALL, real, rig.ports())).kept()
    assert texts(answer["memories"]) == [each.text for each in injected] == [OSLO]
    assert texts(answer["misses"]) == [PLANTS]
    assert (answer["memory"]["text"], answer["memory"]["dropped_by"]) == (OSLO, None)


@pytest.mark.parametrize("question", [QUESTION, "Good morning!"])
def test_the_threshold_that_it_advises_brings_the_memory(rig, question):
    rig.seed(OSLO, PLANTS)

    fate = explain(rig, "office PLANTS", question=question)["memory"]

    assert fate["dropped_by"] in ("threshold", "weak", "no_need")
    lowered = {fate["setting"]: advised_threshold(fate)}
    assert PLANTS in texts(explain(rig, question=question, memory=lowered)["memories"])


def test_a_count_that_the_user_chose_is_named(rig):
    rig.seed(OSLO, REPLICA)
    memory = {THRESHOLD: 0.5, "memory_recall_memories_max_result": 1}

    fate = explain(rig, "replica", memory=memory)["memory"]

    assert fate["setting"] == "memory_recall_memories_max_result"
    assert REPLICA in texts(explain(rig, memory=memory | {fate["setting"]: 2})["memories"])


def test_a_full_budget_is_named(ledger):
    ledger.seed(*(f"The staging database lives in {city * 60}." for city in ("Oslo", "Bern", "Rome", "Riga")))

    (miss, *_) = explain(ledger, recall_budget_chars=700)["misses"]

    assert miss["setting"] == "recall_budget_chars"
    assert not explain(ledger, miss["id"], recall_budget_chars=5000)["memory"]["dropped_by"]


def test_an_area_that_is_not_searched_is_named(rig):
    (key,) = rig.seed(OSLO, area="servers")

    fate = explain(rig, key, "tool_arguments")["memory"]

    assert (fate["dropped_by"], fate["setting"]) == ("area", "tool_arguments_enabled")
    assert not explain(rig, key)["memory"]["dropped_by"]


def test_a_memory_far_down_the_ranking_is_found_by_its_words(rig):
    rig.seed(PLANTS, *(f"The staging database lives on shelf {number}." for number in range(120)))

    answer = explain(rig, "fridays")

    assert PLANTS not in texts(answer["memories"] + answer["misses"])
    assert (answer["memory"]["text"], answer["memory"]["dropped_by"]) == (PLANTS, "rank")


def test_words_that_several_or_no_memories_hold(rig):
    rig.seed(REPLICA, OSLO)

    several, none = explain(rig, "staging"), explain(rig, "peanuts")

    assert (several["memory"]["text"], texts(several["other_matches"])) == (OSLO, [REPLICA])
    assert none["memory"] is None
    assert "No memory of this store" in none["notes"][-1]


def test_with_recall_off_the_embedder_is_not_asked(rig):
    rig.seed(OSLO)

    answer = explain(rig, "oslo", is_recall_on=False)

    assert (answer["memories"], rig.embedder.queries) == ([], [])
    assert answer["memory"]["setting"] == "memory_recall_enabled"


@pytest.mark.parametrize("is_recall_on", [True, False])
def test_a_pin_is_in_the_prompt_whatever_recall_does(rig, is_recall_on):
    rig.seed(OSLO, PLANTS)
    ports = replace(rig.ports(), pinned=lambda: {PLANTS})
    trial = Trial(recall_of(MEMORY_DEFAULTS), ports, lambda steps: steps(), is_recall_on)

    fate = asyncio.run(trial.explain(QUESTION, "plants"))["memory"]

    assert fate["dropped_by"] is None
    assert "pinned" in fate["reason"]


def test_a_pin_that_does_not_fit_names_its_budget(rig):
    (key,) = rig.seed(PLANTS)
    pinned = with_pin(Record(key, PLANTS, rig.memories()[PLANTS]), Pin("user", ""))
    asyncio.run(rig.ports().store.write(WriteRequest(edit=[pinned])))

    assert explain(rig, key)["memory"]["setting"] == "pins_budget_chars"


def test_with_the_embedder_down_it_explains_the_keyword_fallback(ledger):
    ledger.seed(OSLO, PLANTS)
    ledger.embedder.is_down = True

    answer = explain(ledger, "plants")

    assert "connection refused" in answer["notes"][0]
    assert [(each["text"], each["by_keyword"]) for each in answer["memories"]] == [(OSLO, True)]
    assert answer["memory"]["setting"] == "keyword_fallback_floor"
    assert explain(ledger, "oslo", "keyword_fallback")["memory"]["setting"] == "keyword_fallback_enabled"


def test_a_memory_that_waits_for_its_vector_says_so(ledger):
    ledger.seed(OSLO)
    ledger.embedder.is_down = True
    ledger.seed(PLANTS)
    ledger.embedder.is_down = False

    assert explain(ledger, "plants")["memory"]["dropped_by"] == "waiting"
    assert not explain(ledger, "plants", question="When do the office plants need water?")["memory"][
        "dropped_by"
    ]


def test_steps_that_need_the_utility_model_are_left_out_and_named(rig):
    rig.seed(OSLO)

    answer = explain(rig, memory={"memory_recall_query_prep": True, "memory_recall_post_filter": True})

    assert texts(answer["memories"]) == [OSLO]
    assert all(name in " ".join(answer["notes"]) for name in ("query_prep", "post_filter"))


@pytest.mark.parametrize("question", [" ", "x" * 20_001], ids=["blank", "long"])
def test_a_bad_question_is_refused(rig, question):
    with pytest.raises(PlainError, match="A question has"):
        explain(rig, question=question)
