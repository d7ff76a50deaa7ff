import inspect
import time


def eventually(condition, *, timeout=30.0, every=0.05):
    """Poll until `condition()` is truthy, and return its value. The timeout only ends a failing test."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Still {value!r} after {timeout} s: {inspect.getsource(condition).strip()}")
        time.sleep(every)
    return value
