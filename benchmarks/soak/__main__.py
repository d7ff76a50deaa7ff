"""Runs chats on the real host and a real Hindsight under random faults, then checks what was stored."""

import argparse
import random
import sys
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from tests.harness import real_installation
from tests.harness.installation import REPOSITORY
from tests.services import hindsight_server

from . import readout, utility_model
from .chats import Chats
from .checker import check
from .faults import Faults
from .record import Record
from .report import print_report
from .rig import started

USERS = 10
KILLS_END_AT = 0.6
"""Of the first half. The process that the second half measures needs time to warm up."""


def play(rig, chats, faults, name, seconds, *, kills):
    """Returns when every chat has ended and every fault is healed."""
    print(f"{time.strftime('%T')} {name}: {seconds:.0f} s", flush=True)
    done, kills_end = threading.Event(), time.time() + seconds * KILLS_END_AT * kills
    tracks = faults.tracks(kills_end) | {f"user {number}": chats.talk for number in range(USERS)}
    with ThreadPoolExecutor(len(tracks)) as pool:
        running = [
            pool.submit(track, random.Random(f"{rig.record.seed} {name} {part}"), done)
            for part, track in tracks.items()
        ]
        try:
            wait(running, seconds, FIRST_EXCEPTION)
        finally:
            done.set()
    for track in running:
        track.result()
    readout.take_census(rig)


def run(options):
    installation = real_installation()
    if installation.absence or not hindsight_server.installed():
        sys.exit(f"Cannot run: {installation.absence or 'no Hindsight server; run `make hindsight`'}")
    folder = REPOSITORY / "build/soak" / time.strftime("%Y%m%d-%H%M%S")
    folder.mkdir(parents=True)
    print(f"The record, the console and the host's files will be in {folder}", flush=True)
    record = Record(minutes=options.minutes, seed=options.seed)
    with started(installation, record, folder) as rig:
        utility_model.teach(rig)
        chats, faults = Chats(rig), Faults(rig, options.gap)
        play(rig, chats, faults, "First half", options.minutes * 30, kills=True)
        play(rig, chats, faults, "Second half", options.minutes * 30, kills=False)
        print(f"{time.strftime('%T')} Letting the queues drain, and reading everything back", flush=True)
        readout.drain(rig, chats)
        readout.read_everything(rig)
    return record


def positive(text):
    if not 0 < (number := float(text)) < float("inf"):
        raise argparse.ArgumentTypeError("must be above 0")
    return number


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=positive, default=20, help="of chatting (default: 20)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--gap", type=positive, default=45, help="mean seconds between a part's faults (45)")
    parser.add_argument("--check", type=Path, metavar="RECORD", help="judge an earlier run's record.json")
    options = parser.parse_args()
    record = Record.model_validate_json(options.check.read_bytes()) if options.check else run(options)
    findings = check(record)
    print_report(record, findings)
    sys.exit(any(finding.breaches for finding in findings.values()))


if __name__ == "__main__":
    main()
