from helpers.core.events import Problem, Recovered
from helpers.report.notices import Notices
from tests.unit.fakes import FakeClock


def test_a_kind_is_shown_once_in_five_minutes_and_each_recovery_once():
    clock, shown, recovered = FakeClock(), [], []
    notices = Notices(clock, shown.append, recovered.append)
    for seconds, kind, scope in [(0, "down", "a"), (299, "down", "b"), (0, "other", "a"), (1, "down", "a")]:
        clock.now += seconds
        notices(Problem(kind, scope, "Title", "Cause"))
    assert [(problem.kind, problem.scope) for problem in shown] == [
        ("down", "a"),
        ("other", "a"),
        ("down", "a"),
    ]
    for _ in range(2):
        notices(Recovered("down", "a"))
    assert [problem.scope for problem in recovered] == ["a"]
    assert [(found["kind"], found["scope"]) for found in notices.snapshot()["problems"]] == [
        ("down", "b"),
        ("other", "a"),
    ]
