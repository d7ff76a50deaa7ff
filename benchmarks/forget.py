"""Forgetting one of 100 similar memories by its text, in the real host with the default embedder."""

import argparse
from contextlib import closing
from itertools import product

from benchmarks.measure import print_table
from tests.harness import HostPool, eventually, real_installation, tool

THINGS = ("printer", "scanner", "copier", "label printer", "spare printer")
MAKES = ("Brother laser", "Brother inkjet", "Canon laser", "Canon inkjet")
# Each text without a place is the beginning of four others.
PLACES = ("", " in room 1", " in room 10", " in room 1 upstairs", " with a spare toner")
MEMORIES = [
    f"The office {thing} is a {make}{place}." for thing, make, place in product(THINGS, MAKES, PLACES)
]
SIDES = {"stock": (None, 5), "plugin": ({}, 100), "ledger-off": ({"ledger_enabled": False}, 100)}


def forget_each(host, named):
    """For each text, the memories that went. They are stored again before the next."""
    missing = MEMORIES
    for text in named:
        host.seed(*missing)
        assert host.texts() == sorted(MEMORIES)
        chat = host.chat()
        assert chat.say("Forget that.", tool("memory_forget", query=text)).clean
        chat.remove()
        yield text, (missing := sorted(set(MEMORIES) - set(host.texts())))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=list(SIDES))
    names, rows = parser.parse_args().sides, []
    with closing(HostPool()) as pool:
        for name in names:
            settings, rounds = SIDES[name]
            with pool.lend(real_installation()) as host:
                options = {"settings": settings} if settings else {}
                host.start(
                    settings is not None,
                    embedder="local",
                    memory={"memory_memorize_enabled": False},
                    **options,
                )
                eventually(lambda: not host.tasks("Background"), timeout=300)
                results = list(forget_each(host, MEMORIES[:: len(MEMORIES) // rounds]))
            exact = sum(gone == [text] for text, gone in results)
            mean = sum(len(gone) for _, gone in results) / rounds
            rows.append((name, f"{exact} of {rounds}", f"{mean:.1f}"))
    print_table("Forgetting one of 100", ("", "Exactly the named one went", "Deleted by one forget"), *rows)


if __name__ == "__main__":
    main()
