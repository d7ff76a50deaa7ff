"""The verdict against what chats really get, over a random walk on the real host."""

import click

from tests.harness import HostPool, real_installation
from tests.scenarios.dashboard.walk import Walk


@click.command()
@click.option("--steps", default=500)
@click.option("--seed", default=1)
def main(steps, seed):
    pool = HostPool()
    with pool.lend(real_installation()) as host:
        walk = Walk(host, seed)
        breaches = walk.run(steps)
    pool.close()
    for (verdict, works), count in sorted(walk.seen.items()):
        print(f"{verdict}, and the next chats {'worked' if works else 'failed'}: {count}")
    print(f"Steps after which a queued conversation needed one more reply: {walk.queues_met}")
    print(f"Breaches in {steps} steps: {len(breaches)}", *breaches, sep="\n")
    raise SystemExit(bool(breaches))


if __name__ == "__main__":
    main()
