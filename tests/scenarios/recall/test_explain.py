import json

from tests.harness import eventually
from tests.scenarios.guards.support import FACT, QUESTION, ask, embeddings, start

PLANTS = "The office plants need water on Fridays."


def dashboard(host, action, **fields):
    return host.post("dashboard", {"action": action, **fields}).json()


def explain(host, **fields):
    return dashboard(host, "explain", **{"question": QUESTION} | fields)


def texts(shown):
    return [memory["text"] for memory in shown]


def test_a_trial_agrees_with_a_turn_and_is_no_recall(host):
    start(host, {"rate_limiter_burst": 1, "rate_limiter_max_per_min": 0.01})
    host.seed(PLANTS)

    answer = explain(host, memory="plants")

    assert (texts(answer["memories"]), texts(answer["misses"])) == ([FACT], [PLANTS])
    assert "Pin it" in answer["memory"]["advice"]
    stats = host.stats()
    assert stats["telemetry"]["counters"]["recall_started"] == stats["rate_limiter"]["stats"]["allowed"] == 0
    assert not (host.provider.requests("utility") or host.provider.requests("chat"))
    assert not dashboard(host, "recalls")["recalls"]

    prompt = ask(host).prompt
    assert FACT in prompt and PLANTS not in prompt
    (recall,) = dashboard(host, "recalls")["recalls"]
    assert (recall["queries"], recall["misses"]) == ([QUESTION], answer["misses"])
    assert "plants" not in json.dumps(host.stats())

    host.provider.fail("embedding", 401)
    for _ in range(3):
        answer = explain(host)
    assert "by keyword alone" in answer["notes"][0]
    assert [(memory["text"], memory["by_keyword"]) for memory in answer["memories"]] == [(FACT, True)]
    assert not host.stats()["status"]["problems"]

    dashboard(host, "hold", backend="memory")
    before = embeddings(host)
    assert "held open" in explain(host)["notes"][0]
    assert embeddings(host) == before
    assert "no memory store" in explain(host, store="../default")["error"]


def test_a_projects_store_is_tried_with_its_own_model_and_settings(host):
    start(host, seed=False)
    host.chat(project="shop")
    host.use_models(project="shop", embedder="of-the-shop")
    host.configure_memory({"memory_recall_similarity_threshold": 0.3}, project="shop")
    host.seed(FACT, PLANTS, project="shop")
    eventually(lambda: host.stats()["stores"]["projects/shop"]["memories"] == 2)
    host.restart()
    host.provider.forget_requests()

    answer = explain(host, store="projects/shop")

    assert sorted(texts(answer["memories"])) == [PLANTS, FACT]
    assert not answer["notes"]
    assert any(
        QUESTION in request.text for request in host.provider.requests("embedding", model="of-the-shop")
    )
    assert not any(FACT in request.text for request in host.provider.requests("embedding"))
    assert FACT in ask(host, "shop").prompt

    host.configure_memory({"memory_recall_enabled": False}, project="shop")
    assert explain(host, store="projects/shop", memory="Oslo")["memory"]["setting"] == "memory_recall_enabled"
