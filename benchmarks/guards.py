"""What the guards save in an outage, and what they cost without one."""

import argparse

from . import guards_leaks, guards_outage, guards_overhead
from .measure import hardware, real_hosts

CASES = {
    "outage": guards_outage.outage,
    "cpu": guards_overhead.healthy_turn,
    "pipeline": guards_overhead.chain_pass,
    "leaks": guards_leaks.leaks,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies every number of repetitions")
    options = parser.parse_args()
    print(hardware())
    with real_hosts() as lend:
        for name in options.only:
            CASES[name](lend, lambda count: max(2, round(count * options.scale)))


if __name__ == "__main__":
    main()
