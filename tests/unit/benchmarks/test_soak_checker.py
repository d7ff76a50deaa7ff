"""The soak's checker passes a sound record, and fails it for each kind of harm."""

import pytest

from benchmarks.soak.checker import check
from benchmarks.soak.record import Census, Document, Fault, Memory, Record, Turn

SAVED = "Memory saved with id abc"


def turn(number, **fields):
    times = {"started": 10 * number, "ended": 10 * number + 5}
    return Turn(**{"number": number, "project": "p01", "chat": "one", "answered": True} | times | fields)


@pytest.fixture
def record():
    turns = [
        turn(1, tool="memory_save", result=SAVED, has_fact=True, retained=True),
        turn(2, result=SAVED, seen={"p01s1", "p01s0"}),
        turn(3, result='"memories_deleted": "1"', target="p01s2"),
        turn(4, result="Queued for a bank."),
    ]
    texts = ["p01n4", *(f"p01q{number} p01a{number}" for number in range(1, 5))]
    census = {"threads": ["main"], "native_threads": 1, "descriptors": ["socket"], "megabytes": 300}
    kinds = [(part, "hang") for part in ("embedder", "utility model", "Hindsight", "disk")]
    kinds += [("host", how) for how in ("kill", "toggle", "plugin install or removal")]
    return Record(
        minutes=1,
        seed=1,
        turns=turns,
        faults=[Fault(part=part, how=how, started=0, ended=1) for part, how in kinds],
        merges={"merged": {"replaced"}},
        censuses=[Census(**census), Census(**census)],
        stores={
            reader: [Memory(project="p01", text=text) for text in ("p01s1", "p01f1", "merged")]
            for reader in ("the plugin", "stock")
        },
        banks=[Document(project="p01", text=text) for text in texts],
    )


def failed(record):
    return [name for name, finding in check(record).items() if finding.breaches]


def lose(record, text):
    for memories in record.stores.values():
        memories.remove(Memory(project="p01", text=text))


def add(record, text):
    for memories in record.stores.values():
        memories.append(Memory(project="p01", text=text))


def strike(record, how, started, **fields):
    record.faults.append(Fault(part="host", how=how, started=started, ended=started + 1, **fields))


def test_a_sound_record_passes_also_when_read_from_its_file(record):
    assert failed(Record.model_validate_json(record.model_dump_json())) == []


@pytest.mark.parametrize(
    ("harm", "requirement"),
    [
        (lambda r: r.faults.pop(0), "Every part failed"),
        (lambda r: r.faults.pop(4), "Every part failed"),
        (lambda r: r.turns[1].seen.clear(), "Every part failed"),
        (lambda r: setattr(r.stores["the plugin"][0], "id", "replaced"), "Merges whole"),
        (lambda r: setattr(r.censuses[1], "native_threads", 4), "Threads"),
        (lambda r: r.turns.append(turn(5, answered=False)), "Turns answered"),
        (lambda r: setattr(r.turns[0], "error", "Critical error"), "Turns answered"),
        (lambda r: lose(r, "p01s1"), "Saves kept"),
        (lambda r: add(r, "p01s2"), "Deletes kept"),
        (lambda r: setattr(r.turns[2], "result", '"memories_deleted": "0"'), "Deletes kept"),
        (lambda r: lose(r, "p01f1"), "Memorized facts"),
        (lambda r: setattr(r.turns[0], "has_fact", False), "Memorized facts"),
        (lambda r: add(r, "p01f1"), "Memories stored once"),
        (lambda r: setattr(r.stores["stock"][0], "own_vector", False), "Memories under their own vector"),
        (lambda r: r.stores["stock"].append(Memory(project="p01", text="more")), "Stores that stock reads"),
        (lambda r: r.banks.pop(0), "Hindsight turns"),
        (lambda r: setattr(r.banks[1], "text", "p01a1"), "Hindsight turns"),
        (lambda r: setattr(r.banks[1], "is_handoff", True), "Hindsight turns"),
        (lambda r: r.banks.append(r.banks[1]), "Hindsight texts stored once"),
        (lambda r: add(r, "p02s9"), "Memories, documents and prompts"),
        (lambda r: setattr(r.banks[1], "project", "p02"), "Memories, documents and prompts"),
        (lambda r: r.turns[0].seen.add("p02s9"), "Memories, documents and prompts"),
        (lambda r: r.censuses[1].threads.extend("abc"), "Threads"),
        (lambda r: r.censuses[1].descriptors.extend("abcde"), "Threads"),
        (lambda r: setattr(r.censuses[1], "megabytes", 320), "Threads"),
    ],
)
def test_each_harm_fails_its_own_requirement(record, harm, requirement):
    harm(record)
    [name] = failed(record)
    assert name.startswith(requirement)


@pytest.mark.parametrize(("kill_at", "excused"), [(52, True), (47, False), (57, False)])
def test_a_kill_excuses_only_the_turn_that_it_cut(record, kill_at, excused):
    record.turns.append(turn(5, answered=False))
    strike(record, "kill", kill_at)
    assert (not failed(record)) == excused


@pytest.mark.parametrize(
    ("found", "excused"),
    [
        ({"memorizing": {"p01q5"}}, True),
        ({"in_ram": {"p01f5"}}, True),
        ({"memorizing": {"p01q5"}, "queued": {"p01f5"}}, False),
        ({"memorizing": {"p01q4"}, "in_ram": {"p01f4"}}, False),
    ],
)
def test_a_kill_excuses_only_a_fact_whose_job_was_neither_over_nor_on_disk(record, found, excused):
    record.turns.append(turn(5, has_fact=True))
    record.banks.append(Document(project="p01", text="p01q5 p01a5"))
    strike(record, "kill", 60, **found)
    assert (not failed(record)) == excused


@pytest.mark.parametrize(
    ("in_ram", "retained", "excused"),
    [({"p01a5"}, False, True), ({"p01a5"}, True, False), ({"p01a4"}, False, False)],
)
def test_a_kill_excuses_only_a_turn_that_waited_for_the_disk_and_was_not_called_queued(
    record, in_ram, retained, excused
):
    record.turns.append(turn(5, chat="two", retained=retained))
    strike(record, "kill", 60, in_ram=in_ram)
    assert (not failed(record)) == excused


@pytest.mark.parametrize(
    ("disk_fails_at", "stored", "excused"), [(52, False, True), (47, False, False), (52, True, False)]
)
def test_a_refusal_needs_a_failing_disk_and_must_be_true(record, disk_fails_at, stored, excused):
    record.turns.append(turn(5, tool="memory_save", result="The disk refused."))
    record.banks.append(Document(project="p01", text="p01q5 p01a5"))
    record.faults.append(Fault(part="disk", how="full", started=disk_fails_at, ended=disk_fails_at + 1))
    if stored:
        add(record, "p01s5")
    assert (not failed(record)) == excused


@pytest.mark.parametrize(
    ("chat", "retained", "excused"), [("two", False, True), ("two", True, False), ("one", True, True)]
)
def test_a_toggle_excuses_no_turn_whose_own_line_said_queued(record, chat, retained, excused):
    record.turns.append(turn(5, chat=chat, retained=retained))
    strike(record, "toggle", 52)
    assert (not failed(record)) == excused


def test_a_toggle_excuses_no_lost_fact(record):
    strike(record, "toggle", 12)
    lose(record, "p01f1")
    assert failed(record) == ["Memorized facts kept"]


def test_each_job_of_stock_may_repeat_the_facts_before_it_once_but_no_save(record):
    strike(record, "toggle", 22)
    record.turns[3].has_fact = True
    for text in ("p01f1", "p01f4"):
        add(record, text)
    assert failed(record) == []
    for text in ("p01f1", "p01f4", "p01s1"):
        add(record, text)
    assert len(check(record)["Memories stored once"].breaches) == 3
