import asyncio
import json

import pytest

from helpers.core.origin import caused_by
from helpers.recall import pins
from helpers.steps import run
from helpers.store.pins import Pin, with_pin
from helpers.store.protocol import WriteRequest
from helpers.store.records import Record
from helpers.write import related
from helpers.write.admission import ADMIT, Extraction
from tests.unit.write.test_pipeline import write

OSLO, DUBLIN, PARIS = (f"Staging is in {city}." for city in ("Oslo", "Dublin", "Paris"))
LATER = "2026-03-03T10:00:00+00:00"


def close_to(rig, fact, area="fragments", **options):
    return [match.record.text for match in asyncio.run(related.find(fact, area, rig.ports(), **options))]


def correct(rig, key, old, new):
    with caused_by("consolidation"):
        return write(rig, new, replacing={key: old}, area="fragments").stored[0].id


def earlier(rig, key):
    return [each.record.text for each in rig.store.superseded([key]).get(key, [])]


def records(rig):
    return [Record(metadata["id"], text, metadata) for text, metadata in rig.memories().items()]


def test_a_fact_meets_its_like_in_every_area_but_solutions_and_knowledge(rig):
    rig.seed(OSLO, "Lunch is at noon.", area="main")
    rig.seed(PARIS, area="solutions")
    rig.seed("Staging is in Rome.", knowledge_source=True)

    assert close_to(rig, DUBLIN) == close_to(rig, "Staging has moved over to Dublin.") == [OSLO]
    assert close_to(rig, DUBLIN, "solutions") == [PARIS]
    assert close_to(rig, "Invoices go out monthly.", after_change=True) == []
    distant = "The Dublin office hosts staging."
    assert (close_to(rig, distant), close_to(rig, distant, after_change=True)) == ([], [OSLO])


def test_a_fact_that_was_memorized_is_weighed_again_only_against_a_newer_one(rig):
    rig.seed(OSLO, area="fragments")
    rig.memory.now = LATER
    rig.seed(DUBLIN, area="fragments")
    assert (close_to(rig, DUBLIN), close_to(rig, OSLO)) == ([], [OSLO, DUBLIN])


def test_a_correction_keeps_the_area_and_tells_what_it_replaced(ledger):
    [first] = ledger.seed(OSLO, area="main")
    third = correct(ledger, second := correct(ledger, first, OSLO, DUBLIN), DUBLIN, PARIS)
    assert (ledger.texts(), ledger.memories()[PARIS]["area"]) == ([PARIS], "main")
    assert earlier(ledger, third) == [DUBLIN, OSLO]

    ledger.store.undo(ledger.store.history()[0].id)
    assert (earlier(ledger, third), earlier(ledger, second)) == ([], [OSLO])
    ledger.store.purge([first])
    assert earlier(ledger, second) == []


@pytest.mark.parametrize(
    ("chat_is_older", "message", "is_kept"),
    [(True, "Write a poem.", False), (True, "We moved staging back.", True), (False, "Write a poem.", True)],
)
def test_a_chat_does_not_bring_back_what_was_corrected_since_it_began(
    ledger, chat_is_older, message, is_kept
):
    correct(ledger, *ledger.seed(OSLO), OSLO, DUBLIN)
    began = ledger.store.history()[0].at + (-1 if chat_is_older else 1)
    given = Extraction(json.dumps([OSLO]), json.loads, messages=(OSLO, message), chat_began=began)
    assert asyncio.run(run(ADMIT, given, ledger.ports())).entries == (OSLO,) * is_kept


def test_a_correction_that_was_saved_already_tells_what_it_replaced(ledger):
    old, _ = ledger.seed(OSLO, DUBLIN, area="main", topic="ops")
    assert earlier(ledger, correct(ledger, old, OSLO, DUBLIN)) == [OSLO]
    assert (ledger.texts(), ledger.memories()[DUBLIN]["topic"]) == ([DUBLIN], "ops")


@pytest.mark.parametrize("replaces_itself", [False, True])
def test_saving_a_known_text_again_adds_no_version(ledger, replaces_itself):
    [key] = ledger.seed(OSLO, topic="ops")
    before, ledger.memory.now = ledger.store.history(), LATER

    write(ledger, OSLO, by_tool=True, topic="ops", replacing={key: OSLO} if replaces_itself else None)

    assert ledger.store.history() == before


def test_a_tag_undoes_no_edit_and_revives_nothing(rig):
    edited, deleted = rig.seed(OSLO, PARIS)
    store = rig.ports().store
    asyncio.run(store.write(WriteRequest(edit=[Record(edited, DUBLIN, {"id": edited})])))
    asyncio.run(store.remove([deleted]))

    asyncio.run(
        store.write(WriteRequest(tag=[Record(edited, OSLO, {"a": 1}), Record(deleted, PARIS, {"a": 1})]))
    )

    assert rig.memories() == {DUBLIN: {"id": edited}}


def test_a_corrected_pin_says_so_in_the_prompt(rig):
    [key] = rig.seed(OSLO)
    pinned = with_pin(records(rig)[0], Pin("user", LATER))
    asyncio.run(rig.ports().store.write(WriteRequest(edit=[pinned])))

    correct(rig, correct(rig, key, OSLO, DUBLIN), DUBLIN, PARIS)

    shown = pins.among("default", records(rig))
    assert rig.texts() == [OSLO, PARIS] and PARIS in pins.block(shown, "default", 100)
    for block in (pins.block(shown, "another", 100), pins.block(shown, "default", len(OSLO))):
        assert "may be outdated" in block and PARIS not in block
    asyncio.run(rig.ports().store.write(WriteRequest(edit=[Record(key, "Edited.", pinned.metadata)])))
    assert "outdated" not in pins.block(pins.among("default", records(rig)), "default", 100)
