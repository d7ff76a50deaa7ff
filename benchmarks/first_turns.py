"""Twelve first turns at once, straight after a boot of the real host. Counts the boots in which one hangs."""

import argparse
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from threading import Barrier

from tests.harness import HostPool, real_installation

CHATS = 12


def _stranded_turns():
    """Those that wait in an event loop which no thread runs. Unlike a time limit, this holds under load."""
    import asyncio
    import gc

    loops = [found for found in gc.get_objects() if issubclass(type(found), asyncio.BaseEventLoop)]
    return sum(len(loop._ready) for loop in loops if not (loop.is_running() or loop.is_closed()))


def outcome(host, patience):
    chats, together = [host.chat() for _ in range(CHATS)], Barrier(CHATS)

    def first_turn(chat, client):
        together.wait()
        return client.post("/api/message", {"text": "Hello.", "context": chat.id})

    clients = [host.client(login=True, csrf=True) for _ in chats]
    with ThreadPoolExecutor(CHATS) as threads:
        turns = [threads.submit(first_turn, *pair) for pair in zip(chats, clients, strict=True)]
        _, unanswered = wait(turns, patience)
        stranded = unanswered and host.call(_stranded_turns)
        host.kill()
    if unanswered:
        return "hung on a loop that nothing runs" if stranded else "late"
    return "answered" if all(turn.result().is_success for turn in turns) else "failed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sides", nargs="*", default=["stock", "plugin"])
    parser.add_argument("--tries", type=int, default=20)
    parser.add_argument("--patience", type=float, default=15, help="seconds to wait for the answers")
    options = parser.parse_args()
    with closing(HostPool()) as pool:
        for side in options.sides:
            tally = Counter()
            for _ in range(options.tries):
                with pool.lend(real_installation()) as host:
                    tally[outcome(host.start(side == "plugin"), options.patience)] += 1
            print(f"{side}:", dict(tally), flush=True)


if __name__ == "__main__":
    main()
