import shutil
from contextlib import closing

import pytest

from benchmarks.project_migration import killed_halfway, place
from helpers.core.outcomes import PlainError
from helpers.hindsight.project.standalone import migrate
from helpers.store import unloaded
from helpers.store.folder import STOCK_FILES
from helpers.store.records import Record
from helpers.store.store import Store

from .bank import unique

RECORDS = [
    Record(
        "a",
        "Kilns fire hot; password=hunter2x9",
        {"area": "solutions", "timestamp": "2025-03-04T23:30:00+02:00"},
    ),
    Record("b/..", "Half an emoji \ud83d and no date", {"timestamp": "yesterday"}),
    Record("c", " "),
    Record("d", "Part of a manual", {"knowledge_source": True}),
]


def run(rig, records=RECORDS, **options):
    return migrate(records, rig.workspace("shop"), rig.folder, **options)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_memories_arrive_redacted_with_date_and_area_and_only_once(rig, server, proxy):
    dry = run(rig, dry_run=True)
    assert (dry.bank, dry.total, dry.remaining, dry.skipped) == (rig.bank("shop"), 2, 2, 2)
    assert {request.method for request in proxy.requests} == {"GET"}

    assert run(rig).copied == 2
    documents = {document["original_text"]: document for document in server.documents(dry.bank)}
    assert set(documents) == {"Kilns fire hot; password=[redacted]", "Half an emoji \ufffd and no date"}
    assert {"area:solutions", "date:2025-03-04"} <= set(
        documents["Kilns fire hot; password=[redacted]"]["tags"]
    )

    again = run(rig)
    assert (again.already, again.copied, len(proxy.seen("/memories"))) == (2, 0, 1)
    assert run(rig, [Record("a", "Kilns fire cold")]).copied == 1
    assert run(rig, knowledge=True).copied == 2
    assert len(server.documents(dry.bank)) == 3


def test_a_refused_memory_holds_back_no_other_and_a_lost_reply_repeats_none(rig, server, proxy):
    proxy.lose_reply("/memories", times=1)
    proxy.answer(b"Kilns", {"detail": "not that one"}, status=422)

    result = run(rig)

    assert (result.copied, result.failed, result.remaining) == (1, 1, 0)
    assert result.failures == {"a": "HTTP 422 not that one"}
    assert len(server.memories(result.bank)) == 1


def test_it_stops_with_the_cause(rig, proxy):
    rig.configure(api_key="wrong")
    with pytest.raises(PlainError, match="hindsight_api_key"):
        run(rig)
    rig.configure(enabled=False)
    with pytest.raises(PlainError, match="Hindsight is off"):
        run(rig)


def test_it_uses_the_bank_that_the_project_has_settled_on(rig, server):
    chosen = unique()
    server.seed(chosen, "An earlier fact.")
    rig.act("choose_bank", "shop", bank=chosen)
    assert run(rig, dry_run=True).bank == chosen


def test_killed_halfway_it_ends_with_one_document_for_each_memory(tmp_path, hindsight_url, server):
    bank = unique()

    copied, second, third = killed_halfway(tmp_path, hindsight_url, bank, 60)

    assert copied <= second.already
    assert (second.already + second.copied, third.copied) == (60, 0)
    assert len(set(memories := server.memories(bank))) == len(memories) == 60


def test_reading_a_store_changes_no_file_and_sees_what_stock_saved_since(tmp_path):
    ours, theirs = place(tmp_path / "ours"), place(tmp_path / "theirs")
    for where, names in ((ours, "ab"), (theirs, "bcd")):
        with closing(Store(*where)) as store:
            store.commit([Record(name, name) for name in names])
    assert [record.id for record in unloaded.read(Store(*ours))] == ["a", "b"]
    for name in STOCK_FILES:
        if (theirs[1] / name).exists():
            shutil.copy(theirs[1] / name, ours[1])
    (ours[1] / "index.faiss").write_bytes((ours[1] / "index.faiss").read_bytes() + b"\0")
    before = files(ours[1])

    assert sorted(record.id for record in unloaded.read(Store(*ours))) == ["b", "c", "d"]
    assert files(ours[1]) == before
