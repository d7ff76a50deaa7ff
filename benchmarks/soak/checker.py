"""Compares what was acknowledged with what is stored. It goes by the order of events, never by durations."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from .record import MARK, project_of

SPARE_THREADS, SPARE_DESCRIPTORS, SPARE_MEMORY = 2, 4, 0.05


@dataclass
class Finding:
    checked: int = 0
    breaches: list[str] = field(default_factory=list)

    def expect(self, holds, breach):
        self.checked += 1
        if not holds:
            self.breaches.append(breach)


def check(record):
    """A finding for each requirement. One that had nothing to check has failed."""
    findings = {
        "Every part failed, and memory was recalled": _exercised(record),
        "Turns answered with no error": _turns(record),
        "Saves kept": _present(_saves_owed(record), record.stores),
        "Deletes kept": _deletes(record),
        "Writes refused only by a failing disk, and then not stored": _refusals(record),
        "Merges whole": _merges(record),
        "Memorized facts kept": _present(_facts_owed(record), record.stores),
        "Memories stored once": _single_memories(record),
        "Memories under their own vector": _vectors(record),
        "Stores that stock reads as the plugin does": _handed_back(record),
        "Hindsight turns and notes kept": _retained(record),
        "Hindsight texts stored once": _single_documents(record),
        "Memories, documents and prompts in their own project": _projects(record),
        "Threads, descriptors and memory flat": _flat(record),
    }
    for finding in findings.values():
        if not finding.checked:
            finding.breaches.append("the run gave nothing to check")
    return findings


def _exercised(record):
    finding, struck = Finding(), {name for fault in record.faults for name in (fault.part, fault.how)}
    for name in ("embedder", "utility model", "Hindsight", "disk", "toggle", "plugin install or removal"):
        finding.expect(name in struck, f"no fault of this kind: {name}")
    finding.expect(record.of_host("kill"), "no kill")
    finding.expect(record.shown_other_chats(), "no prompt held a memory from another chat")
    return finding


def _turns(record):
    finding, kills = Finding(), record.of_host("kill")
    for turn in record.turns:
        if turn.answered or turn.error or not any(kill.overlaps(turn) for kill in kills):
            finding.expect(
                turn.answered and not turn.error, f"turn {turn.number}: {turn.error or 'no answer'}"
            )
    return finding


def _saves_owed(record):
    # A delete whose answer was a refusal excuses nothing.
    targets = {turn.target for turn in record.turns if turn.deleted_count is not None or not turn.answered}
    return [[turn.mark("s")] for turn in record.turns if turn.saved_id and turn.mark("s") not in targets]


def _facts_owed(record):
    def is_owed(turn):
        fact, kills = turn.mark("f"), record.of_host("kill")
        if any(fact in kill.queued for kill in kills):
            return True
        return turn.answered and not any(kill.meets_job_of(turn) or fact in kill.in_ram for kill in kills)

    return [[turn.mark("f")] for turn in record.turns if turn.has_fact and is_owed(turn)]


def _retained(record):
    owed = [[turn.mark("n")] for turn in record.turns if turn.noted]
    in_ram = {mark for kill in record.of_host("kill") for mark in kill.in_ram}
    lagging = set()  # Chats in which a line that says "queued" may be an earlier turn's.
    for turn in record.turns:
        marks = [turn.mark("q"), turn.mark("a")]
        cut = any(kill.overlaps(turn) for kill in record.of_host("kill")) or not in_ram.isdisjoint(marks)
        met_stock = any(toggle.overlaps(turn) for toggle in record.of_host("toggle"))
        if turn.answered and ((turn.retained and turn.chat not in lagging) or not (cut or met_stock)):
            owed.append(marks)
        if not turn.retained:
            lagging.add(turn.chat)
    return _present(owed, {"Hindsight": [document for document in record.banks if not document.is_handoff]})


def _present(owed, readings):
    finding, found = Finding(), {reader: _marks(memories) for reader, memories in readings.items()}
    for marks in owed:
        lacking = [reader for reader in found if not all(found[reader][mark] for mark in marks)]
        finding.expect(not lacking, f"{' or '.join(marks)} is missing for {' and '.join(lacking)}")
    return finding


def _deletes(record):
    finding, found = Finding(), _marks(_all_memories(record))
    for turn in record.turns:
        if turn.deleted_count is not None:
            breach = "is back" if turn.deleted_count == 1 else f"matched {turn.deleted_count} memories"
            finding.expect(turn.deleted_count == 1 and not found[turn.target], f"{turn.target} {breach}")
    return finding


def _refusals(record):
    finding, found = Finding(), _marks([*_all_memories(record), *record.banks])
    causes = [fault for fault in record.faults if fault.part == "disk"]
    for turn in record.turns:
        if turn.answered and turn.writes:
            # Stock has no Hindsight tool.
            lacked_tool = record.of_host("toggle") if turn.tool == "hindsight_retain" else []
            explained = any(fault.overlaps(turn) for fault in causes + lacked_tool)
            stored = found[turn.mark("s")] or found[turn.mark("n")]
            breach = "stored all the same" if stored else "with a sound disk"
            finding.expect(
                not turn.refused or (explained and not stored), f"turn {turn.number}, {breach}: {turn.result}"
            )
    return finding


def _merges(record):
    finding, memories = Finding(), record.stores["the plugin"]
    ids = {memory.id for memory in memories}
    for memory in memories:
        if replaced := record.merges.get(memory.text):
            finding.expect(not replaced <= ids, f"{memory.text!r} stands beside the memory that it replaces")
    return finding


def _single_memories(record):
    finding, repeats = Finding(), _jobs_run_by_stock(record)
    for text, copies in Counter(memory.text for memory in record.stores["the plugin"]).items():
        allowed = 1 + max((repeats[mark] for mark in MARK.findall(text)), default=0)
        finding.expect(copies <= allowed, f"{copies} copies of {text!r}")
    return finding


def _jobs_run_by_stock(record):
    """By fact. Each memorize job reads its chat's whole history, and stock stores a known fact again."""
    toggles, facts = record.of_host("toggle"), defaultdict(set)
    jobs = Counter(mark for toggle in toggles for mark in toggle.queued)
    for turn in record.turns:
        facts[turn.chat].add(turn.mark("f"))
        if any(toggle.meets_job_of(turn) for toggle in toggles):
            jobs.update(facts[turn.chat])
    return jobs


def _vectors(record):
    finding = Finding()
    for memory in record.stores["stock"]:
        finding.expect(memory.own_vector, f"{memory.text!r} has another text's vector, or none")
    return finding


def _handed_back(record):
    finding = Finding()
    for project in sorted({memory.project for memory in _all_memories(record)}):
        ours, theirs = (
            sorted(memory.text for memory in record.stores[reader] if memory.project == project)
            for reader in ("the plugin", "stock")
        )
        finding.expect(ours == theirs, f"{project}: the plugin reads {len(ours)}, stock {len(theirs)} others")
    return finding


def _single_documents(record):
    finding = Finding()
    for mark, copies in _marks(document for document in record.banks if not document.is_handoff).items():
        finding.expect(copies == 1, f"{copies} copies of {mark}")
    return finding


def _projects(record):
    finding = Finding()
    held = [(item.project, MARK.findall(item.text)) for item in (*record.stores["the plugin"], *record.banks)]
    for project, marks in held + [(turn.project, turn.seen) for turn in record.turns if turn.seen]:
        strays = sorted(mark for mark in marks if project_of(mark) != project)
        finding.expect(not strays, f"{', '.join(strays)} in {project}")
    return finding


def _flat(record):
    finding, (before, after) = Finding(), record.censuses
    for name, spare in (("threads", SPARE_THREADS), ("descriptors", SPARE_DESCRIPTORS)):
        first, last = getattr(before, name), getattr(after, name)
        new = sorted((Counter(last) - Counter(first)).elements())
        finding.expect(
            len(last) <= len(first) + spare, f"{name} grew from {len(first)} to {len(last)}: {new}"
        )
    first, last = before.native_threads, after.native_threads
    finding.expect(last <= first + SPARE_THREADS, f"native threads grew from {first} to {last}")
    grown = (Counter(after.objects) - Counter(before.objects)).most_common(10)
    growth = f"memory grew from {before.megabytes:.0f} to {after.megabytes:.0f} MB; new objects: {grown}"
    finding.expect(after.megabytes <= before.megabytes * (1 + SPARE_MEMORY), growth)
    return finding


def _all_memories(record):
    return [memory for memories in record.stores.values() for memory in memories]


def _marks(memories):
    return Counter(mark for memory in memories for mark in MARK.findall(memory.text))
