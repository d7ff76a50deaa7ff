import asyncio
from enum import Enum
from types import SimpleNamespace

import numpy
import pytest

from helpers.core.outcomes import Unavailable
from helpers.steps import run
from helpers.store.protocol import SearchRequest, WriteRequest
from helpers.store.records import Record
from helpers.write import duplicates, pipeline, prepare
from helpers.write.consolidation import is_sound, skipped_updates
from helpers.write.data import Forget, Write
from tests.unit.native_stores import Rig

OLD, MERGED = "The project uses Postgres version 14.", "The project uses Postgres 16, upgraded from 14."
UNRELATED = ["Badges open the gate.", "Invoices go out monthly.", "Lunch is at noon."]
Action = Enum("Action", {name: name for name in ("merge", "replace", "update", "skip", "keep_separate")})


def write(rig, *texts, off=(), by_tool=False, replacing=None, **metadata):
    request = WriteRequest([Record("", text, dict(metadata)) for text in texts], (), replacing or {})
    return asyncio.run(run(pipeline.WRITE, Write(request, by_tool), rig.ports(*off)))


def test_surrogates_become_their_character_with_every_patch_off(rig):
    off = rig.ports().patches
    write(rig, "Train \ud83d\ude86, half \ud83d.", off=off, tags=["\ud83d\ude86"])

    assert rig.embedder.documents == rig.texts() == ["Train 🚆, half \ufffd."]
    assert rig.memories()[rig.texts()[0]]["tags"] == ["🚆"]


@pytest.mark.parametrize(("typed", "area"), [("health", "health"), (" Solution", "solutions"), ("", "main")])
def test_a_saved_memory_keeps_its_area(rig, typed, area):
    write(rig, OLD, by_tool=True, area=typed)
    assert rig.memories()[OLD]["area"] == area
    asked = Forget(OLD, 0.7, f"area=='{area}'")
    assert len(asyncio.run(run(pipeline.FORGET, asked, rig.ports())).matches) == 1


def test_metadata_becomes_plain_json():
    odd = {"score": numpy.float32(0.5), "tags": {"x"}}
    [plain], [raw] = write(Rig(), OLD, **odd).stored, write(Rig(), OLD, off=["plain_metadata"], **odd).stored
    assert (type(plain.metadata["score"]), plain.metadata["tags"], raw.metadata["tags"]) == (
        float,
        ["x"],
        {"x"},
    )


@pytest.mark.parametrize("padding", ["", " filler" * 5000], ids=["short", "long"])
def test_secrets_are_masked_before_they_are_embedded_compared_or_stored(rig, padding):
    rig.secrets["VAULT"] = "correct-horse-battery"
    written = write(rig, f"It is correct-horse-battery.{padding}", hint="correct-horse-battery")
    write(rig, f"It is correct-horse-battery.{padding}")

    assert rig.embedder.documents == rig.texts() == [f"It is §§secret(VAULT).{padding}"]
    assert (written.stored[0].metadata["hint"], written.notes) == ("§§secret(VAULT)", (prepare.MASKED,))


def test_a_text_is_stored_once_in_an_area(rig):
    first, other, again = (record.id for record in write(rig, "Once.", "Other.", "Once.").stored)
    tagged = write(rig, "Once.", by_tool=True, topic="counting")

    assert first == again == tagged.stored[0].id != other and tagged.notes == (duplicates.KNOWN,)
    assert rig.memories()["Once."]["topic"] == "counting"
    write(rig, "Once.", area="solutions")
    write(rig, "Other.", off=["no_duplicates"])
    assert rig.texts() == ["Once.", "Once.", "Other.", "Other."]


def test_a_knowledge_file_shares_no_chunk(rig):
    write(rig, OLD, knowledge_source=True)
    write(rig, OLD, knowledge_source=True)
    write(rig, OLD)
    assert rig.texts() == [OLD] * 3


def test_equal_writes_wait_for_each_other(rig):
    claims, given = duplicates.Claims(), Write(WriteRequest([Record("", OLD)]))

    async def one():
        async with claims.hold(given, "default"):
            await run(pipeline.WRITE, given, rig.ports())

    async def three():
        await asyncio.gather(one(), one(), one())

    asyncio.run(three())
    assert rig.texts() == [OLD]


def test_a_replacement_is_one_change(ledger):
    [old] = ledger.seed(OLD)
    write(ledger, MERGED, replacing={old: OLD})
    assert ledger.texts() == [MERGED]
    ledger.store.undo(ledger.store.history()[0].id)
    assert ledger.texts() == [OLD]


def test_an_original_that_is_edited_while_its_replacement_is_embedded_stays(rig):
    edited, untouched = rig.seed(OLD, "Postgres is old.")
    edit = WriteRequest(edit=[Record(edited, "Edited.", {"id": edited, "area": "main"})])
    rig.embedder.meanwhile = lambda: asyncio.run(rig.ports().store.write(edit))

    write(rig, MERGED, replacing={edited: OLD, untouched: "Postgres is old."})

    assert rig.texts() == ["Edited.", MERGED]


def test_no_original_stands_in_for_its_replacement_but_another_memory_does(rig):
    old, _ = rig.seed(OLD, MERGED)
    [again] = write(rig, OLD, replacing={old: OLD}).stored
    assert rig.texts() == [MERGED, OLD]
    write(rig, MERGED, replacing={again.id: OLD})
    assert rig.texts() == [MERGED]


def test_stock_loses_nothing_to_a_write_that_cannot_be_embedded():
    [old] = (rig := Rig()).seed(OLD)
    rig.embedder.is_down = True
    for request in (
        WriteRequest([Record("", MERGED)], (), {old: OLD}),
        WriteRequest(edit=[Record(old, MERGED, {"id": old})]),
    ):
        with pytest.raises(Unavailable):
            asyncio.run(run(pipeline.WRITE, Write(request), rig.ports()))
    assert rig.texts() == [OLD]


def test_calls_that_hold_a_store_go_on_once_the_ledger_is_off(ledger):
    ledger.seed("Only the ledger has this.")
    held = ledger.ports()
    ledger.store._sessions.retired = True
    ledger.store.close()
    ledger.memory, handle = ledger.stock, ledger.memory
    old, _ = ledger.seed(OLD, UNRELATED[0])

    asyncio.run(run(pipeline.WRITE, Write(WriteRequest([Record("", MERGED)], (), {old: OLD})), held))
    asyncio.run(run(pipeline.FORGET, Forget("Badges", 0.99, "area == 'main'", include_exact=True), held))
    [found] = asyncio.run(held.store.nearest(SearchRequest(MERGED, 5, 0.9, "area == 'main'")))

    assert ledger.texts() == [found.record.text] == [MERGED] and not handle.db.store.is_loaded


def decision(action, remove=None, update=None, text=""):
    return SimpleNamespace(
        action=Action(action), memories_to_remove=remove, memories_to_update=update, new_memory_content=text
    )


@pytest.mark.parametrize(
    ("decided", "sound"),
    [
        (decision("skip"), True),
        (decision("keep_separate", ["other"], text=MERGED), True),
        (decision("merge", ["shown"], text=MERGED), True),
        (decision("update", update=[{"id": "shown", "new_content": MERGED}]), True),
        (decision("merge", ["shown"]), False),
        (decision("merge", ["shown", "other"], text=MERGED), False),
        (decision("replace", ["shown"], text=" "), False),
        (decision("replace", [["shown"]], text=MERGED), False),
        (decision("update", update=[{"id": "other", "new_content": MERGED}]), False),
        (decision("update", update="yes"), False),
    ],
)
def test_a_decision_needs_text_and_may_touch_only_what_the_model_saw(decided, sound):
    assert is_sound(decided, {"shown": OLD}) is sound


def test_an_update_that_the_host_skipped_is_named():
    updates = [{"id": "a", "new_content": "First."}, {"id": "b", "new_content": "Second."}]
    assert skipped_updates(decision("update", update=updates), {"Second."}) == ["First."]
    assert skipped_updates(decision("merge", update=updates), set()) == []
