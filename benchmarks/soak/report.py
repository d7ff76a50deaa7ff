"""Prints what a run went through, and the verdict."""

import statistics
from collections import Counter

from ..measure import hardware, print_table

BREACHES_SHOWN = 10


def print_report(record, findings):
    title = f"{record.minutes:g} minutes, seed {record.seed}, {hardware()}"
    print_table(title, ("Load", "Count"), *((name, f"{count:,.0f}") for name, count in _load(record).items()))
    kinds = Counter((fault.part, fault.how) for fault in record.faults)
    rows = [
        (part, ", ".join(f"{how} {times}x" for (of, how), times in sorted(kinds.items()) if of == part))
        for part in sorted({part for part, _ in kinds})
    ]
    print_table("Faults", ("Part", "Faults"), *rows)
    sizes = [
        (at.native_threads, len(at.descriptors), at.megabytes, at.allocated_megabytes, at.blocks)
        for at in record.censuses
    ]
    rows = [
        (moment, *(f"{size:,.0f}" for size in row))
        for moment, row in zip(("Halfway", "End"), sizes, strict=True)
    ]
    columns = ("When", "Threads", "Descriptors", "Resident, MB", "In use from malloc, MB", "Python blocks")
    print_table("The host's process, at rest", columns, *rows)
    rows = [(name, f"{found.checked:,}", str(len(found.breaches))) for name, found in findings.items()]
    print_table("Verdict", ("Requirement", "Checked", "Breaches"), *rows)
    for name, found in findings.items():
        for breach in found.breaches[:BREACHES_SHOWN]:
            print(f"\nFAILED: {name}: {breach}")


def _load(record):
    turns = record.turns
    answered = [turn for turn in turns if turn.answered]
    writes = [turn for turn in answered if turn.writes]
    return {
        "Chats": len({turn.chat for turn in turns}),
        "Turns": len(turns),
        "Turns not answered": len(turns) - len(answered),
        "Median turn, ms": statistics.median(turn.ended - turn.started for turn in turns) * 1000,
        "Turns shown something from another chat": len(record.shown_other_chats()),
        "Writes by a tool": len(writes),
        "Of those, refused": sum(turn.refused for turn in writes),
        "Facts told": sum(turn.has_fact for turn in turns),
        "Memories at the end": len(record.stores["the plugin"]),
    }
