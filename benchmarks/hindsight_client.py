"""The cost of one recall in our client and in the official one, against the same real server.

Run it with the interpreter of `make hindsight`, which has both.
"""

import argparse
import asyncio
import os
import time
from statistics import median

from hindsight_client import Hindsight

from helpers.core.settings import resolve
from helpers.hindsight.api.client import Client, Server
from helpers.hindsight.recall.recaller import recall_request
from tests.services.bank import Inspector
from tests.services.hindsight_server import KEY, start_apart

BANK, QUERY = "benchmark", "At how many degrees does the kiln fire stoneware?"


async def measure(url, rounds):
    ours, theirs = Client(time.monotonic), Hindsight(base_url=url, api_key=KEY)
    request = recall_request(resolve({})[0]) | {"query": QUERY}
    same = {name: request[name] for name in ("query", "types", "budget", "max_tokens", "prefer_observations")}

    async def with_ours():
        return [memory.text for memory in await ours.recall(Server(url, KEY), BANK, request, 15)]

    async def with_theirs():
        return [memory.text for memory in (await theirs.arecall(bank_id=BANK, **same)).results]

    clients = {"ours": with_ours, "official": with_theirs}
    found = await with_ours()
    assert found
    assert sorted(found) == sorted(await with_theirs())
    cpu, wall = {name: [] for name in clients}, {name: [] for name in clients}
    for number in range(rounds):
        for name in sorted(clients, reverse=bool(number % 2)):
            started, used = time.perf_counter(), time.process_time()
            await clients[name]()
            cpu[name].append(time.process_time() - used)
            wall[name].append(time.perf_counter() - started)
    await ours.close()
    await theirs.aclose()
    print(f"{len(found)} memories in each reply")
    for name in clients:
        print(f"{name}: {median(cpu[name]) * 1000:.2f} ms of CPU, {median(wall[name]) * 1000:.1f} ms in all")
    print(f"CPU, ours to official: {median(cpu['ours']) / median(cpu['official']):.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=150)
    rounds, url = parser.parse_args().rounds, start_apart(os.getpid())
    with Inspector(url) as server:
        server.seed(BANK, *(f"Kiln {n} does fire the stoneware at {1200 + n} degrees." for n in range(60)))
    asyncio.run(measure(url, rounds))


if __name__ == "__main__":
    main()
