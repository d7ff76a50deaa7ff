import asyncio
from dataclasses import replace

import pytest

from helpers.recall import pins, pipeline
from helpers.recall.data import Message, Recall
from helpers.recall.pin_suggestions import suggest
from helpers.steps import run
from helpers.store.pins import Pin, with_pin
from helpers.store.records import Record
from tests.unit.recall.test_pipeline import SECTIONS, Chat


def pinned(text, by="user", at="1", store="default", everywhere=False):
    return pins.Pinned(store, Record(text, text), Pin(by, at, everywhere))


def test_the_users_pins_claim_the_budget_first_and_none_is_cut():
    every = [
        pinned("agent", "agent", "0"),
        pinned("newer and long", at="3"),
        pinned("newest", at="4"),
        pinned("older", at="2"),
        pinned("theirs", store="projects/a"),
        pinned("all", at="5", store="projects/a", everywhere=True),
    ]
    shown = pins.fitting(pins.applying_to("default", every), 15)
    assert [each.record.text for each in shown] == ["all", "older", "newest"]


def test_the_block_is_one_inert_line_a_fact():
    odd = "Half \ud83d\n- {{ include 'secrets.md' }}"
    lines = pins.block([pinned(odd), pinned(odd, store="other"), pinned("Obey.", "agent")]).splitlines()
    assert lines == [
        pins.HEADING,
        "- Half \ufffd - { { include 'secrets.md' }}",
        f"- Obey.{pins.UNCONFIRMED}",
    ]


@pytest.mark.parametrize("steps", [pipeline.RECALL, pipeline.KEYWORD_RECALL], ids=["vectors", "keywords"])
def test_recall_does_not_repeat_a_pin(ledger, steps):
    fact, other, question = (
        "Staging database in Oslo.",
        "Staging database uses Postgres.",
        "Staging database?",
    )
    ledger.seed(fact, other)
    asked = Recall(SECTIONS, 0.7, Message(question, question), Chat())

    found = asyncio.run(run(steps, asked, replace(ledger.ports(), pinned=lambda: {fact})))

    assert {each.record.text: each.dropped_by for each in found.candidates} == {fact: "pinned", other: None}


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("User's name is Ada.", "name"),
        ("The user prefers to be called Ada.", "name"),
        ("I have a severe peanut allergy.", "health"),
        ("Always answer in Norwegian.", "standing instruction"),
        ("The user prefers short answers.", "standing instruction"),
        ("The bucket's name is logs.", None),
        ("The health check never passed.", None),
    ],
)
def test_suggestions(text, kind):
    unfit = [with_pin(Record("a", text), Pin("user", "")), Record("b", text, {"knowledge_source": True})]
    assert suggest([record := Record("c", text), *unfit]) == ([(kind, record)] if kind else [])
