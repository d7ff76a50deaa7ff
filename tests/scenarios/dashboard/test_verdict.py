from tests.scenarios.dashboard.walk import Walk


def test_the_verdict_agrees_with_what_chats_get_on_a_random_walk(standin_host):
    walk = Walk(standin_host, seed=3)
    assert walk.run(20) == []
    assert walk.seen["healthy", True] and walk.seen["degraded", False]
