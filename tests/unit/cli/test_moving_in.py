import io
import json
from pathlib import Path

import pytest

from helpers.store.errors import InvalidMemory
from helpers.store.transfer import export_lines
from helpers.store.transfer.dates import timestamp
from helpers.store.transfer.reader import Records
from helpers.store.transfer.source import Reading
from tests.unit.cli.test_transfer import TEA, load, opened

NOTES = """\
---
name: notes
---
# MEMORY.md - Long-term memory
<!-- Keep this short. -->

Lives in Oslo,
near the harbour.

## People
### Ann
* Likes tea
  - but not green
* Born on 1990-05-01 in Bergen

**Allergies:**
- Peanuts (noted 3 Feb 2025)

## Empty

## 2025-03-01
1. Deploy with:

```sh
# not a heading
make deploy
```

• 2025-03-02: Moved staging
• 2999-01-01: Renew the lease

---
## Servers
| Name | Place |
|---|---|
| web | Dublin |
"""
SHEET = 'text,area,date\n"Likes tea, and\ncake.",Fragment,2026-03-25\nLives in Malmö.,,2026-04-03\n'


@pytest.fixture
def store(tmp_path):
    with opened(tmp_path) as store:
        yield store


def read(name, text, **options):
    data = text if isinstance(text, bytes) else text.encode()
    return [record for _, record in Records(io.BytesIO(data), Reading(name, **options))]


def dated(records):
    return [(record.text, record.metadata.get("timestamp", "")[:10]) for record in records]


@pytest.mark.parametrize("saved", [NOTES, "\ufeff" + NOTES.replace("\n", " \r\n")], ids=["clean", "windows"])
def test_notes_give_a_memory_for_each_bullet_or_paragraph_with_its_heading(saved):
    assert dated(read("MEMORY.md.txt", saved)) == [
        ("Lives in Oslo,\nnear the harbour.", ""),
        ("People / Ann: Likes tea\n- but not green", ""),
        ("People / Ann: Born on 1990-05-01 in Bergen", ""),
        ("People / Ann / Allergies: Peanuts (noted 3 Feb 2025)", "2025-02-03"),
        ("2025-03-01: Deploy with:\n```sh\n# not a heading\nmake deploy\n```", "2025-03-01"),
        ("2025-03-01: 2025-03-02: Moved staging", "2025-03-02"),
        ("2025-03-01: 2999-01-01: Renew the lease", "2025-03-01"),
        ("Servers: Name: web; Place: Dublin", ""),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + SHEET.replace("\n", "\r\n") + ",,\r\n,,\r\n",
        'sep=;\n Text ; AREA ;Date\n"Likes tea, and\ncake.";fragments;25.03.2026\nLives in Malmö.;;03.04.26',
        'Notes\n\nMemory\tArea\tDate\n"Likes tea, and\ncake."\tfragments\t3/25/26\nLives in Malmö.\t\t4/3/26',
        SHEET.replace("2026-03-25", "25/03/2026").replace("2026-04-03", "03/04/2026"),
        SHEET.replace("2026-03-25", "46106").replace("2026-04-03", "03-Apr-26"),
        SHEET.replace(" Malmö", "\xa0Malmo\u0308"),
    ],
    ids=["windows", "german", "title and tabs", "british", "serial", "pasted"],
)
def test_a_sheet_gives_the_same_memories_however_it_was_saved(saved):
    records = read("Facts.CSV", saved)
    assert dated(records) == [("Likes tea, and\ncake.", "2026-03-25"), ("Lives in Malmö.", "2026-04-03")]
    assert [record.metadata["area"] for record in records] == ["fragments", "main"]


@pytest.mark.parametrize(
    ("saved", "texts"),
    [
        (
            "```\n[2025-01-02] - Tea\n[2025-01-03] - Cake\n```\n",
            ["[2025-01-02] - Tea", "[2025-01-03] - Cake"],
        ),
        ("Tea\n§\nCake", ["Tea", "Cake"]),
        ("-Tea\n-Run\n```\nls \\\n-la\n```", ["Tea", "Run\n```\nls \\\n-la\n```"]),
        ("Likes tea.\n---\n## Food\nCake", ["Likes tea.", "Food: Cake"]),
        (f"## {'x' * 201}\n- Tea", ["x" * 201, "Tea"]),
    ],
    ids=["log from a chat", "section signs", "no space", "rule", "endless heading"],
)
def test_notes_that_are_not_quite_markdown(saved, texts):
    assert [record.text for record in read("MEMORY.md", saved)] == texts


@pytest.mark.parametrize("bullet", ["\t- ", "    * ", "\t1. ", "\u2013 ", "\t• ", "-\xa0"])
def test_bullets_as_people_type_them(bullet):
    saved = f"## Ann\n{bullet}Tea\n{bullet}Cake\n## Bob\n- Fish\n\t- not cod"
    assert [each.text for each in read("a.md", saved)] == ["Ann: Tea", "Ann: Cake", "Bob: Fish\n- not cod"]


@pytest.mark.parametrize(
    ("saved", "texts"),
    [
        ("# Ann's memory problems\n- worse at night", ["Ann's memory problems: worse at night"]),
        ("# Project Memory\n## Preferences\n## Likes and Dislikes\n## Things to remember", []),
        (
            "## The user is allergic to peanuts\n## Food\n- Tea",
            ["The user is allergic to peanuts", "Food: Tea"],
        ),
        ("## Ann is my wife\n### Lives in Oslo\n### Notes", ["Ann is my wife: Lives in Oslo"]),
        ("## Name: Al\n### Notes", ["Name: Al"]),
    ],
)
def test_a_heading_that_says_something_is_kept(saved, texts):
    assert [record.text for record in read("MEMORY.md", saved)] == texts


@pytest.mark.parametrize("column", ["date", "timestamp", "updated"])
def test_a_day_to_come_is_kept_but_is_not_the_memorys_date(column):
    [record] = read("a.csv", f"text,{column}\nRenew the lease,2999-01-01")
    assert not {"timestamp", "edited_at"} & record.metadata.keys() and "2999" in str(record.metadata)


def test_one_text_about_two_people_is_two_memories(store):
    def sheet(*names):
        rows = (f"{row},{name},allergic to peanuts,2025-01-0{row}" for row, name in enumerate(names, 1))
        return load(store, "\n".join(["id,Name,Note,Date", *rows]), reading=Reading("a.csv"))

    first = sheet("Ann", "Bob", "Ann", "", "Bob")
    assert (first.added, first.merged) == (2, 3)
    assert sheet("Ann", "Bob", "Ann", "", "Bob").change is sheet("Bob", "Ann").change is None
    assert (sheet("Eve").added, sheet("Eve").added) == (1, 0)
    assert sorted(record.metadata["name"] for record in store.all().values()) == ["Ann", "Bob", "Eve"]


def test_mem0s_users_stay_apart_across_its_pages(store):
    def page(**users):
        results = [{"id": key, "memory": "Tea", "user_id": user, "hash": key} for key, user in users.items()]
        return load(store, json.dumps({"results": results})).added

    assert [page(a="ann", b="bob", c="ann"), page(d="ann", e="eve"), page(d="ann", e="eve")] == [2, 1, 0]


def test_an_exports_own_area_stays_as_it_is_spelled():
    [record] = read("a.json", '{"id": "t", "text": "Tea", "metadata": {"id": "t", "area": "Main"}}')
    assert record.metadata["area"] == "Main"


def test_a_row_is_not_taken_for_the_header():
    assert dated(read("a.csv", "text,kind,state\nTea,,\nCake,fact,added")) == [("Tea", ""), ("Cake", "")]


def test_a_single_column_keeps_its_commas():
    assert dated(read("a.csv", 'Fact\nTea, then cake; no milk\n"One, two"')) == [
        ("Tea, then cake; no milk", ""),
        ("One, two", ""),
    ]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2026/4/3 9:05", "2026-04-03T09:05:00"),
        ("4/23/2026 12:05:07 AM", "2026-04-23T00:05:07"),
        ("Friday, April 3rd, 2026 at 1:05\u202fPM", "2026-04-03T13:05:00"),
        ("2026-04-03 09:05:00 UTC", "2026-04-03T09:05:00+00:00"),
        ("46115,5", "2026-04-03T12:00:00"),
        (1775207100000, "2026-04-03T09:05:00+00:00"),
        ("31/02/2026", None),
        ("########", None),
    ],
)
def test_dates(written, meant):
    assert timestamp(written, None, 1) == meant


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "text,date\nTea,03/04/2026", "Line 2: the date 03/04/2026 can have the day or the month"),
        ("a.csv", "text,date\nA,13/04/2026\nB,04/13/2026\nC,03/04/2026", "Line 4: the date 03/04/2026"),
        ("a.md", "## 03/04/2026\n- Tea", "Line 2: the date 03/04/2026"),
        ("a.csv", "text,date\nTea,soon", 'Line 2: "soon" under date is no date'),
        ("a.csv", "text,area\nTea, and cake,main", "Line 2: it has more cells than the header"),
        ("a.csv", 'text,area\n"Tea,main\nCake,main', "Line 2: this is not valid CSV"),
        ("a.csv", "Tea,main\nCake,main", "no column is called text"),
        ("a.csv", SHEET.encode("cp1252"), "Line 4: this is not UTF-8 text"),
        ("a.md", "- Tea".encode("utf-16-le"), "Line 1: it holds a NUL, so this is not UTF-8"),
        ("a.txt", "Tea", "its name does not say"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(name, text, cause):
    with pytest.raises(InvalidMemory, match=cause):
        read(name, text)


def test_mem0s_export_keeps_its_dates_and_merges_its_repeats(store):
    def memory(key, text, created, updated=None):
        return {"id": key, "memory": text, "metadata": None, "created_at": created, "updated_at": updated}

    results = [
        memory("u1", "Likes tea", "2024-07-20T01:30:36.275141-07:00"),
        memory("u2", "Lives in Dublin", "2024-01-01T00:00:00Z", "2025-01-01T00:00:00Z"),
        memory("u3", "Likes  tea ", "2025-07-20T01:30:36-07:00"),
    ]
    text = json.dumps({"count": 3, "results": results}, indent=1)

    assert (load(store, text).merged, load(store, text, replace=True).change) == (1, None)
    assert dated(store.all().values()) == [("Likes tea", "2025-07-20"), ("Lives in Dublin", "2024-01-01")]
    assert store.all()["u2"].metadata["edited_at"] == "2025-01-01T00:00:00+00:00"


@pytest.mark.parametrize(
    "text",
    [
        '{"text": "Tea", "area": "solutions", "by": "Ann"}\n{"text": "Tea", "area": "solutions"}',
        '[{"text": "Tea",\n "area": "solutions"},\n {"text": "Tea", "area": "solutions"}]',
        '{"Text": "Tea", "Area": "Solutions"}',
        '{"text": "Tea", "metadata": {"id": "t", "Area": "solutions"}}',
        '{"text": "Tea", "metadata": {"id": "t", "area": "Solution"}}',
    ],
    ids=["repeat", "record beside the bracket", "capitals", "id in the metadata", "id and a typed area"],
)
def test_typed_json(store, text):
    load(store, text)
    assert [(each.text, each.metadata["area"]) for each in store.all().values()] == [("Tea", "solutions")]


def test_a_text_that_the_store_has_is_not_added_again_by_any_format(store):
    store.commit([TEA])
    load(store, f"- {TEA.text}\n- Owns a kiln.", reading=Reading("a.md"))
    sheet = f"id,text,date\n1,Owns a kiln.,2026-01-01\n2,{TEA.text},\n3,Has a cat.,"

    done = load(store, sheet, reading=Reading("a.csv"))

    assert (done.unchanged, done.kept, done.texts["added"], len(store)) == (2, [], ["Has a cat."], 3)


def test_a_text_whose_twin_is_replaced_by_the_same_import_is_kept(store):
    store.commit([TEA])
    load(store, json.dumps([{"id": TEA.id, "text": "Coffee."}, {"text": TEA.text}]), replace=True)
    assert {record.text for record in store.all().values()} == {"Coffee.", TEA.text}


def test_an_export_that_was_cut_between_lines_is_no_success(store, a0):
    sample = (Path(__file__).parents[2] / "fixtures/1.1.0/export.jsonl").read_bytes()
    load(store, sample)
    lines = [*export_lines(store)]
    assert b"".join(lines) == sample

    cut = a0.run("import", "-", input=b"".join(lines[:2]))

    assert cut.exit_code == 1 and "2 added" in cut.output and "cut short" in cut.output
    assert "1 added" in a0.run("import", "-", input=sample).output


def test_the_command_takes_what_a_file_cannot_say_and_previews_texts(a0):
    sheet = "text;date\nLives in Malmö.;03/04/2026".encode("cp1252")
    options = ("import", "-", "--format", "csv", "--encoding", "cp1252", "--dates", "day-first")

    assert "+ Lives in Malmö." in a0.run(*options, "--dry-run", input=sheet).output
    a0.run(*options, input=sheet)

    assert json.loads(a0.run("export", "-").stdout)["metadata"]["timestamp"] == "2026-04-03T00:00:00"
    assert "no encoding" in a0.run("import", "-", "--encoding", "hex").output


def test_an_export_names_the_stores_that_it_leaves_out(stocked):
    (stocked.root / "usr/memory/work").mkdir()
    stocked.run("import", "-", "--store", "work", input='{"text": "Tea"}')
    assert "Not in this file: work. `backup`" in stocked.run("export", "-").stderr
