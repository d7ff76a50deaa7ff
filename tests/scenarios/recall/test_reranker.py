import pytest

from helpers.embedding.cross_encoder import MODEL
from tests.harness import eventually
from tests.harness.installation import local_model_absence
from tests.scenarios.guards.support import FACT, ask, notices, start

ECHO = "Where is the staging database, and so on?"
ON = {"reranker_enabled": True, "reranker_deadline_sec": 60}


def state(host):
    return host.stats()["reranker"]["state"]


def test_without_its_model_recall_goes_on_and_says_so(standin_host):
    start(standin_host, ON)
    standin_host.seed(ECHO)
    eventually(lambda: any("reranker is on, but cannot be used" in text for text in notices(standin_host)))

    assert FACT in ask(standin_host).prompt

    (recall,) = standin_host.post("dashboard", {"action": "recalls"}).json()["recalls"]
    assert recall["reranking"].startswith("Not reranked")
    assert standin_host.stats()["reranker"]["fell_back"] == 1


def test_the_real_model_puts_the_answer_before_an_echo_of_the_question(real_host):
    if absence := local_model_absence(MODEL):
        pytest.skip(absence)
    start(real_host, memory={"memory_recall_memories_max_result": 1})
    real_host.seed(ECHO)

    def answer_is_first():
        prompt = ask(real_host).prompt
        assert (FACT in prompt) != (ECHO in prompt)
        return FACT in prompt

    assert not answer_is_first()
    assert real_host.post("dashboard", {"action": "install_reranker"}).json()["ok"]
    eventually(lambda: state(real_host) != "installing", timeout=120)
    assert state(real_host) == "installed"
    real_host.configure(ON)
    eventually(lambda: state(real_host) == "ready", timeout=120)

    assert answer_is_first()

    real_host.post("dashboard", {"action": "hold", "backend": "reranker"})
    assert not answer_is_first()
