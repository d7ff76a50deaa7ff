"""Runs turns in the real host while it, the network and a real server are killed at random, then counts."""

import argparse
import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.harness import HostPool, answer, eventually, real_installation
from tests.services.bank import Inspector
from tests.services.fault_proxy import FaultProxy
from tests.services.hindsight_server import HindsightServer
from tests.services.rig import LONG_ANSWER, plugin_settings

BANK = "chaos"


def spoil(proxy, server, chance, done, kills):
    """Runs beside the turns, so a fault can fall on any moment of a delivery."""
    network = {
        "network cut": proxy.cut,
        "network loses replies": proxy.lose_reply,
        "network hangs": proxy.hang,
    }
    while not done.wait(chance.uniform(2, 8)):
        # The server takes long to start again, and while it is down no other fault has anything to hit.
        fault = chance.choice([*network, *network, "server killed"])
        kills[fault] += 1
        if fault in network:
            network[fault]()
            time.sleep(chance.uniform(0.5, 4))
            proxy.heal()
        else:
            server.kill()
            server.start()


def converse(host, count, chance, kills):
    """A turn whose answer never reached the user is asked again, in new words. Gives those that did."""
    answered, attempt, chat = [], 0, None
    while len(answered) < count:
        attempt += 1
        if chat is None or chance.random() < 0.1:
            chat = host.chat()
        pending = chat.send(
            f"Question {attempt}q is about the kiln.", answer(f"Answer {attempt}a. {LONG_ANSWER}")
        )
        if killed := chance.random() < 0.07:
            time.sleep(chance.uniform(0, 1.5))
            host.kill()
            kills["host killed"] += 1
        turn = pending.result()
        assert killed or turn.clean, turn
        if turn.reply is not None:
            answered.append(attempt)
        if killed:
            host.boot()
            chat = None
        if attempt % 25 == 0:
            print(f"{len(answered)} answered", flush=True)
    return answered, attempt


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options, kills, done = parser.parse_args(), Counter(), threading.Event()
    with (
        HindsightServer() as server,
        FaultProxy(server.url) as proxy,
        Inspector(server.url) as inspector,
        closing(HostPool(lean=False)) as pool,
        pool.lend(real_installation()) as host,
        ThreadPoolExecutor(1) as beside,
    ):
        settings = plugin_settings(proxy.url, bank_scope="explicit", bank_id=BANK, recall_deadline_ms=300)
        host.allow_port(proxy.port)
        # A short cooldown keeps deliveries going between the faults, where they can be hit.
        settings |= {"per_subdir_breaker_cooldown_sec": 1}
        host.start(settings=settings, memory={"memory_memorize_enabled": False})
        chance = random.Random(options.seed)
        spoiler = beside.submit(spoil, proxy, server, random.Random(f"faults {options.seed}"), done, kills)
        try:
            answered, attempts = converse(host, options.turns, chance, kills)
        finally:
            done.set()
            spoiler.result()

        def waiting():
            items = host.post("hindsight", {"action": "list", "limit": 500}).json()["items"]
            return [item for item in items if item["state"] != "draft"]

        eventually(lambda: not waiting(), timeout=600, every=1)
        copies = Counter(re.findall(r"\d+[qa]\b", " ".join(inspector.memories(BANK))))
        sends = len(proxy.seen("/memories"))
    exact = sum(copies[f"{number}q"] == copies[f"{number}a"] == 1 for number in answered)
    repeated = sum(count > 1 for count in copies.values())
    print(", ".join(f"{fault} {times}x" for fault, times in sorted(kills.items())))
    print(f"{len(answered)} turns answered, {attempts - len(answered)} cut short, {sends} retain requests")
    print(f"stored exactly once: {exact}; repeated: {repeated}")
    raise SystemExit(exact != len(answered) or repeated > 0)


if __name__ == "__main__":
    main()
