import time

import pytest

from helpers.store.filters import compile_checked
from tests.unit.native_stores import evaluating

# The same instant, for a user in Helsinki.
SPELLINGS = [
    "2026-03-01T10:00:00+02:00",
    "2026-03-01T08:00:00Z",
    "2026-02-28T22:00:00-10:00",
    "2026-03-01 13:30:00+05:30",
    "2026-03-01 10:00:00",
    "2026-03-01T10:00",
]


@pytest.fixture(autouse=True)
def in_helsinki():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EET-2")
        time.tzset()
        yield
    time.tzset()


def holds(condition, **metadata):
    return bool(compile_checked(condition, evaluating)(metadata))


@pytest.mark.parametrize("stored", SPELLINGS)
def test_dates_compare_as_instants(stored):
    for asked in SPELLINGS:
        true = [
            sign
            for sign in ("<", "<=", "==", "!=", ">=", ">")
            if holds(f"timestamp {sign} '{asked}'", timestamp=stored)
        ]
        assert true == ["<=", "==", ">="]
    assert holds("'2026-03-01T23:59:00+16:00' < edited_at < '2026-03-01T00:01:00-08:00'", edited_at=stored)
    assert holds("imported_at >= '2026-03-01' and imported_at < '2026-03-02'", imported_at=stored)


def test_what_is_no_date_compares_as_before():
    assert holds("timestamp > '2026-02' and '03-01' in timestamp", timestamp=SPELLINGS[0])
    assert holds("timestamp == 'unknown'", timestamp="unknown")
    assert not holds("timestamp > edited_at or timestamp < edited_at", timestamp=SPELLINGS[0])
    assert not holds(f"note == '{SPELLINGS[1]}'", note=SPELLINGS[0])


def test_a_local_time_follows_a_change_of_the_time_zone():
    condition = "timestamp == '2026-03-01 10:00'"
    assert holds(condition, timestamp="2026-03-01T08:00:00Z")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC0")
        time.tzset()
        assert holds(condition, timestamp="2026-03-01T10:00:00Z")
