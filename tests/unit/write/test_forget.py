import asyncio
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from helpers.core.outcomes import PlainError, Unavailable
from helpers.steps import run
from helpers.store.pins import Pin, with_pin
from helpers.store.protocol import WriteRequest
from helpers.store.records import Record
from helpers.write import forget, pipeline
from helpers.write.data import Forget

UNRELATED = ["Badges open the gate.", "Invoices go out monthly.", "Lunch is at noon."]
PRINTER = "The office printer is a Brother laser."
NEIGHBOURS = [f"{PRINTER} Its toner is in the cupboard.", "The office scanner is a Brother too."]


def forgetting(rig, query, threshold=0.7, **options):
    asked = Forget(query, threshold, **{"include_exact": True, "cascade": True, "by_agent": True} | options)
    return asyncio.run(run(pipeline.FORGET, asked, rig.ports()))


def deleting(rig, ids, confirm=""):
    asked = Forget("", 1, cascade=True, confirm=confirm, by_agent=True, named=ids)
    return asyncio.run(run(pipeline.DELETE, asked, rig.ports()))


def code_in(answer):
    return re.search(r'"confirm": "(\w+)"', str(answer))[1]


@pytest.mark.parametrize("query", [PRINTER, " the office  printer is a brother laser"])
def test_the_named_memory_goes_and_similar_ones_wait_for_their_code(rig, query):
    rig.seed(PRINTER, *NEIGHBOURS, *UNRELATED)
    answer = "\n".join(forgetting(rig, query, 0.6, include_exact=False).notes)

    assert rig.texts() == sorted([*NEIGHBOURS, *UNRELATED])
    assert all(text in answer.partition("NOT deleted")[2] for text in NEIGHBOURS)
    forgetting(rig, query, 0.6, confirm=code_in(answer))
    assert rig.texts() == UNRELATED


@pytest.mark.parametrize(
    ("query", "memory"),
    [
        ("lives in Oslo", "User is allergic to peanuts, lives in Oslo and has a dog called Max."),
        ("Oslo", "User is allergic to peanuts, lives in Oslo and has a dog called Max."),
        ("Oslo", "User is allergic to peanuts. Home is Oslo."),
        ("lives in Oslo", "User's sister lives in Oslo."),
        ("live in Oslo", "User does not live in Oslo."),
        ("The printer is a Brother laser.", "It is not true that the printer is a Brother laser."),
    ],
)
def test_a_memory_that_says_more_than_the_query_waits_for_its_code(rig, query, memory):
    rig.seed(memory)
    answer = "\n".join(forgetting(rig, query, 0.99).notes)
    assert rig.texts() == [memory] and memory in answer.partition("NOT deleted")[2]
    forgetting(rig, query, 0.99, confirm=code_in(answer))
    assert rig.texts() == []

    rig.seed(memory)
    forgetting(rig, query, 0.99, by_agent=False)
    assert rig.texts() == []


def test_a_phrase_takes_the_memory_that_says_nothing_else(rig):
    rig.seed("The user lives in Oslo.", kept := "User lives in Oslo and has a dog.")
    forgetting(rig, "lives in Oslo")
    assert rig.texts() == [kept]


def test_a_paraphrase_deletes_nothing_unless_code_asks_for_it(rig):
    rig.seed(PRINTER, *UNRELATED)
    assert [one.text for one in forgetting(rig, "office printer Brother").similar] == [PRINTER]
    assert PRINTER in rig.texts()
    forgetting(rig, "office printer Brother", by_agent=False)
    assert rig.texts() == UNRELATED


def test_forget_matches_whole_words_and_ids_but_no_metadata(rig):
    kept = [*UNRELATED, "The remaining domains expire soon."]
    first, *_ = rig.seed(*kept, "Deploy only after review, tests, approval and merging into main.")

    assert (forget.UNDOABLE in forgetting(rig, "main").notes) == rig.ports().store.has_history
    assert rig.texts() == kept
    forgetting(rig, first)
    assert rig.texts() == kept[1:]


@pytest.mark.parametrize(
    ("query", "condition", "reason"), [(" ", "", "needs a query"), ("Lunch", "aera != 'main'", "key 'aera'")]
)
def test_a_forget_that_makes_no_sense_deletes_nothing(rig, query, condition, reason):
    rig.seed(*UNRELATED)
    with pytest.raises(PlainError, match=reason):
        forgetting(rig, query, filter=condition)
    assert rig.texts() == UNRELATED


def test_without_the_embedder_only_a_whole_text_goes(rig):
    rig.seed(*UNRELATED)
    rig.embedder.is_down = True
    with pytest.raises(Unavailable):
        forgetting(rig, "Lunch")
    assert "could not be looked for" in forgetting(rig, UNRELATED[0]).notes[-1]
    assert rig.texts() == UNRELATED[1:]


def test_a_wide_forget_needs_the_code_of_that_very_set(rig):
    def code(confirm):
        with pytest.raises(PlainError, match="memories match") as refusal:
            forgetting(rig, "Printer queue note", confirm=confirm)
        return code_in(refusal.value)

    rig.seed(*(f"Printer queue note {number}" for number in range(30)), *UNRELATED)
    outdated = code("true")
    rig.seed("Printer queue note again")

    assert len(forgetting(rig, "Printer queue note", confirm=code(outdated)).matches) == 31
    assert rig.texts() == UNRELATED


def test_a_wide_delete_confirms(rig):
    ids = rig.seed(*(f"Note {number}" for number in range(11)))
    with pytest.raises(PlainError, match="memories match") as refusal:
        deleting(rig, ids)
    assert len(rig.texts()) == 11
    deleting(rig, ids, code_in(refusal.value))
    assert rig.texts() == []


def test_a_correction_outlives_what_it_corrected(rig):
    [old] = rig.seed("Staging is in Oslo.")
    [heir] = rig.seed(new := "We deploy to Dublin.", replaced_memories=[old])
    for answer in (forgetting(rig, "Staging is in Oslo."), deleting(rig, [old])):
        assert rig.texts() == [new] and heir in "".join(answer.notes).partition("NOT deleted")[2]


def test_a_word_of_the_query_is_not_taken_for_a_short_id(rig):
    async def scan(read):
        return read({"1": Record("1", "Lunch is at noon."), "2": Record("2", PRINTER)})

    def named(query):
        ports = replace(rig.ports(), store=SimpleNamespace(scan=scan))
        return asyncio.run(forget.find_exact(Forget(query, 0.7, by_agent=True), ports)).named

    assert (named("the printer in room 1"), named("1, 2")) == ((), ("1", "2"))


def test_a_pinned_memory_goes_only_when_it_is_named_or_confirmed(rig):
    [key] = rig.seed(PRINTER)
    pinned = with_pin(Record(key, PRINTER, rig.memories()[PRINTER]), Pin("user", "today"))
    asyncio.run(rig.ports().store.write(WriteRequest(edit=[pinned])))

    with pytest.raises(PlainError, match="a pinned memory would go"):
        forgetting(rig, "printer")
    assert f"{key} (pinned)" in forgetting(rig, PRINTER).notes[0]
    assert rig.texts() == []


def test_for_code_a_forget_takes_what_refers_to_its_matches(rig):
    [key] = rig.seed("Kiln temperature.")
    for text, value in {"Listed": [{"from": key}], "Joined": f"x,{key}", "Mentioned": f"see {key}"}.items():
        rig.seed(text, sources=value)
    forgetting(rig, "Kiln temperature.", 0.95, by_agent=False)
    assert rig.texts() == ["Mentioned"]


def test_a_write_is_checked_again_after_its_embedding(rig):
    forgotten = []

    def check():
        if forgotten:
            raise PlainError("forgotten")

    rig.embedder.meanwhile = lambda: forgotten.append(PRINTER)
    with pytest.raises(PlainError, match="forgotten"):
        asyncio.run(rig.ports().store.write(WriteRequest([Record("", PRINTER)], check=check)))
    assert rig.texts() == []
