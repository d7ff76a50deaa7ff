import io
import json
from contextlib import closing
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.store import transfer
from helpers.store.environment import Environment, StorePolicy
from helpers.store.errors import InvalidMemory
from helpers.store.pins import Pin, pin_of, with_pin
from helpers.store.records import Record
from helpers.store.store import Store
from helpers.store.transfer import export_lines, import_file, source

TEA = Record("a1", "Prefers grön tea.", {"area": "main", "id": "a1", "tags": ["drink"]})
OSLO = Record("b2", "Lives in Oslo.", {"area": "fragments", "id": "b2"})


def opened(folder):
    return closing(Store("default", folder / "store", Environment(lambda: StorePolicy.under(folder))))


@pytest.fixture
def store(tmp_path):
    with opened(tmp_path) as store:
        yield store


def line(record, **options):
    return json.dumps({"id": record.id, "text": record.text, "metadata": record.metadata}, **options)


def load(store, text, **options):
    data = text if isinstance(text, bytes) else text.encode()
    return import_file(store, io.BytesIO(data), **{"secrets": {}} | options)


def undated(store):
    """Its memories, without the date that an import gives them."""
    records = list(store.all().values())
    for record in records:
        record.metadata.pop("imported_at", None)
    return records


def dashboard_export(*records):
    memories = [
        {"id": r.id, "area": "main", "timestamp": "unknown", "content": r.text, "tags": []}
        | {"knowledge_source": False, "source_file": None, "metadata": r.metadata}
        for r in records
    ]
    document = {"memory_subdir": "memories", "total_memories": len(records), "memories": memories}
    return json.dumps(document, indent=2)


ANY_TEXT = st.text() | st.sampled_from(["half \ud83d", "a\u2028b\r\n\\ud83d", "\0", "\ufeff", "{"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | ANY_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(ANY_TEXT, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.tuples(ANY_TEXT, VALUES), min_size=1, max_size=6))
def test_an_export_round_trips_ids_text_and_metadata(tmp_path_factory, contents):
    records = [
        Record(f"é{n}", text, {"area": "main", "x": value}) for n, (text, value) in enumerate(contents)
    ]
    with opened(tmp_path_factory.mktemp("a")) as source, opened(tmp_path_factory.mktemp("b")) as target:
        source.commit(records)
        load(target, b"".join(export_lines(source)), secrets=None)
        assert undated(target) == list(source.all().values())
        assert [*export_lines(target)] == [*export_lines(source)]


def test_an_export_is_of_the_moment_at_which_it_began(store):
    store.commit([TEA, OSLO])
    lines = export_lines(store)
    store.commit(remove=[OSLO.id])
    assert [json.loads(found)["id"] for found in lines] == ["a1", "b2"]


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{line(TEA)}\r\n\r\n{line(OSLO)}",
        f"{line(TEA, indent=2)}\n{line(OSLO, indent=2)}\n",
        f"[\n{line(TEA)},\n{line(OSLO)}\n]",
        f"{line(TEA)}\n{line(OSLO)}\n{line(TEA, sort_keys=True)}\n",
        dashboard_export(TEA, OSLO),
        json.dumps(json.loads(dashboard_export(TEA, OSLO))),
    ],
    ids=["windows", "pretty", "array", "repeated", "dashboard", "dashboard on one line"],
)
def test_every_shape_gives_the_same_memories(store, text):
    assert load(store, text).added == 2
    assert undated(store) == [TEA, OSLO]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b'{"text": "cut', "not valid JSON"),
        (b'{"text": "x",', "not valid JSON"),
        (b'{"id": "c"}', 'needs "text"'),
        (b'"words"', "must be an object"),
        (b'{"text": "x", "metadata": []}', '"metadata" must be'),
        (b'{"text": "x", "area": 3}', '"area" must be'),
        (b'{"text": " "}', "text is empty"),
        (b'{"text": "x", "id": ["c"]}', "id must be"),
        (b'{"text": "x", "id": "a1"}', "used above"),
        ('{"text": "grön"}'.encode("cp1252"), "UTF-8"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(json.dumps({"text": "x" * 1_000_001}).encode(), "limit is 1,000,000", id="long"),
        pytest.param(b"x" * (source.MAX_LINE_CHARS + 1), "longer than 16 MB", id="endless"),
    ],
)
def test_a_bad_record_is_named_by_its_line_and_nothing_is_imported(store, bad, reason):
    with pytest.raises(InvalidMemory, match=f"^Line 3: .*{reason}"):
        load(store, f"{line(TEA)}\n\n".encode() + bad + f"\n{line(OSLO)}\n".encode())
    assert len(store) == 0


def test_a_bad_record_of_the_dashboard_is_named_by_its_line(store):
    text = dashboard_export(TEA, Record("b2", None, {}))
    start = text.splitlines().index('      "id": "b2",')
    with pytest.raises(InvalidMemory, match=f"^Line {start}: "):
        load(store, text)
    assert len(store) == 0


def test_typed_memories_get_an_id_and_an_area_and_import_only_once(store):
    text = '{"text": "Prefers tea."}\n{"id": 7, "text": "Run make.", "area": "solutions", "by": "Ann"}'
    load(store, text)
    assert [record.metadata["area"] for record in store.all().values()] == ["main", "solutions"]
    assert store.all()["7"].metadata["by"] == "Ann"
    again = load(store, text)
    assert (again.change, again.unchanged, len(store)) == (None, 2, 2)


@pytest.mark.parametrize(
    ("typed", "area"), [("Main", "main"), (" Solution ", "solutions"), (" ", "main"), ("health", "health")]
)
def test_an_area_is_kept_unless_it_misspells_one_of_the_hosts(store, typed, area):
    load(store, json.dumps({"text": "Prefers tea.", "area": typed}))
    [found] = undated(store)
    assert found.metadata == {"area": area, "id": found.id}


def test_the_store_wins_unless_told_otherwise_and_an_import_can_be_undone(store):
    store.commit([TEA])
    text = f"{line(Record('a1', 'Prefers coffee.'))}\n{line(OSLO)}"
    assert load(store, text, preview=True).kept == ["a1"]
    assert len(store) == 1
    replaced = load(store, text, replace=True)
    assert (replaced.added, replaced.replaced, store.all()["a1"].text) == (1, 1, "Prefers coffee.")
    store.undo(replaced.change)
    load(store, text)
    assert undated(store) == [TEA, OSLO]


def test_secrets_are_taken_out_of_text_and_metadata(store):
    record = Record("s", "The door code is swordfish.", {"area": "main", "password": "hunter22"})
    assert load(store, line(record), secrets={"DOOR": "swordfish"}).redacted == 1
    assert store.all()["s"].text == "The door code is §§secret(DOOR)."
    assert store.all()["s"].metadata["password"] == "[redacted]"


def test_knowledge_that_the_store_has_under_another_id_is_not_doubled(store):
    store.commit([Record("here", "A manual.", {"area": "main", "knowledge_source": True})])
    assert load(store, line(Record("there", "A manual.", {"knowledge_source": True}))).unchanged == 1
    assert list(store.all()) == ["here"]


def test_an_import_that_would_overfill_the_store_is_refused(store, monkeypatch):
    monkeypatch.setattr(transfer, "MAX_MEMORIES", 1)
    store.commit([TEA])
    with pytest.raises(InvalidMemory, match="would hold 2 memories"):
        load(store, line(OSLO))
    assert len(store) == 1


def test_an_import_dates_what_it_writes_and_leaves_the_timestamp(tmp_path):
    old = Record("c3", "Owns a kiln.", {"timestamp": "2020-01-01 10:00:00", "imported_at": "1999-01-01"})
    env = Environment(lambda: StorePolicy.under(tmp_path), now=lambda: 1.9e9)
    with closing(Store("default", tmp_path / "store", env)) as store:
        store.commit([TEA])
        load(store, f"{line(TEA)}\n{line(old)}")

        assert store.all()["a1"] == TEA
        assert store.all()["c3"].metadata["timestamp"] == "2020-01-01 10:00:00"
        assert datetime.fromisoformat(store.all()["c3"].metadata["imported_at"]).timestamp() == 1.9e9
        assert load(store, line(old), replace=True).change is None


def test_an_imported_pin_holds_in_this_store_alone(store):
    text = line(with_pin(TEA, Pin("user", "2026", everywhere=True)))

    assert load(store, text, preview=True).pinned == load(store, text).pinned == 1

    assert pin_of(store.all()["a1"]) == Pin("user", "2026")
    assert load(store, text, replace=True).change is None
