import asyncio

import pytest

from helpers.steps import run
from helpers.store.pins import PIN, Pin, pin_of, with_pin
from helpers.store.protocol import WriteRequest
from helpers.store.records import Record
from helpers.write import pipeline, reserved
from helpers.write.data import Write
from tests.unit.native_stores import NOW
from tests.unit.write.test_pipeline import write

NUTS, MERGED = "Allergic to peanuts.", "Dislikes nuts and olives."
MINE, LATER = Pin("user", NOW), "2026-04-01T09:00:00+02:00"


def stored(rig, text):
    metadata = rig.memories()[text]
    return Record(metadata["id"], text, metadata)


def edit(rig, record):
    asyncio.run(run(pipeline.WRITE, Write(WriteRequest(edit=[record])), rig.ports()))


@pytest.fixture
def pinned(rig):
    rig.seed(NUTS)
    asyncio.run(rig.ports().store.write(WriteRequest(edit=[with_pin(stored(rig, NUTS), MINE)])))
    return stored(rig, NUTS)


def test_an_edit_is_dated_only_when_the_text_changes(rig):
    [key] = rig.seed(NUTS)
    rig.memory.now = LATER
    edit(rig, Record(key, NUTS, {"id": key, "tag": "x"}))
    assert "edited_at" not in rig.memories()[NUTS]

    edit(rig, Record(key, MERGED, {"id": key, "edited_at": "1999"}))
    rig.memory.now = "2027-01-01T00:00:00+00:00"
    edit(rig, Record(key, MERGED, {"id": key}))
    assert rig.memories()[MERGED] == {"id": key, "timestamp": NOW, "edited_at": LATER}


def test_an_edit_neither_drops_nor_widens_nor_makes_a_pin(rig, pinned):
    for sent in (None, Pin("user", NOW, everywhere=True)):
        edit(rig, with_pin(pinned, sent))
        assert pin_of(stored(rig, NUTS)) == MINE
    rig.seed(MERGED)
    edit(rig, with_pin(stored(rig, MERGED), MINE))
    assert PIN not in rig.memories()[MERGED]


def test_consolidation_neither_replaces_a_pinned_memory_nor_copies_its_marks(rig, pinned):
    [other] = rig.seed("Dislikes olives.")
    copied = {PIN: pinned.metadata[PIN], "imported_at": NOW, "consolidated_from": [pinned.id, other]}

    write(
        rig,
        MERGED,
        replacing={pinned.id: NUTS, other: "Dislikes olives."},
        consolidation_action="merge",
        **copied,
    )

    assert rig.texts() == [NUTS, MERGED]
    assert pin_of(stored(rig, NUTS)) == MINE
    assert not pin_of(stored(rig, MERGED)) and "imported_at" not in rig.memories()[MERGED]


def test_memory_save_cannot_pin_or_change_a_pin(rig, pinned):
    wider = pinned.metadata[PIN] | {"everywhere": True}
    write(rig, NUTS, by_tool=True, tag="x", **{PIN: wider})
    assert (pin_of(stored(rig, NUTS)), rig.memories()[NUTS]["tag"]) == (MINE, "x")

    assert write(rig, MERGED, by_tool=True, pinned=True).notes == (reserved.NOT_PINNED,)
    assert "pinned" not in rig.memories()[MERGED]
