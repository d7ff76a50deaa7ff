import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from helpers.host import stock_faults


def test_two_first_turns_make_one_loop():
    loops, both_inside = [], threading.Barrier(2)

    def start():
        if not loops:
            with suppress(threading.BrokenBarrierError):
                both_inside.wait(0.1)
            loops.append(object())

    locked = stock_faults.one_loop_start_at_a_time().wrappers["_start"](start)
    with ThreadPoolExecutor(2) as threads:
        for _ in range(2):
            threads.submit(locked)

    assert len(loops) == 1
