"""Loading a store is guarded like a recall, and never runs on the loop that chats share."""

from tests.harness import eventually

from .support import (
    FACT,
    IMPATIENT,
    NO_LEDGER,
    NO_MEMORIZING,
    PATIENT,
    PREFERENCE,
    ask,
    has_traceback,
    heal,
    live_recalls,
    notices,
    recalls,
    say_and_memorize,
    search_line,
    start,
)


def loaded_stores():
    from plugins._memory.helpers.memory import Memory

    return list(Memory.index)


def test_the_default_store_is_warm_before_the_first_turn(host):
    start(host)

    host.restart()

    eventually(lambda: "default" in host.call(loaded_stores))
    assert recalls(host)


def test_an_unreachable_embedder_on_a_fresh_store_costs_no_turn_and_is_tried_again(host):
    host.provider.fail("embedding", "refuse")
    start(host, {"per_subdir_breaker_cooldown_sec": 0.2} | NO_LEDGER, seed=False)

    turn = ask(host)
    assert turn.clean
    assert not has_traceback(turn.log)
    assert "Connection error" in str(turn.log)
    [notice] = notices(host)
    assert "base URL" in notice

    host.provider.heal()
    eventually(lambda: search_line(ask(host).log) == "No memories or solutions found")
    host.seed(FACT)
    assert recalls(host)


def test_a_model_name_that_cannot_be_routed_gets_a_notice_that_names_the_fix(host):
    host.prepare(settings=PATIENT | NO_LEDGER, memory=NO_MEMORIZING)
    host.use_models(embedder={"provider": "openrouter", "name": "qwen/qwen3-embedding-8b"})

    assert ask(host.boot()).clean

    [notice] = notices(host)
    assert "model name" in notice
    assert "openai/" in notice


def test_a_store_that_hangs_while_loading_holds_no_chat_and_opens_no_breaker(host):
    provider = start(host, NO_LEDGER)
    host.use_models(project="stuck", embedder="stuck")
    provider.fail("embedding", "hang", model="stuck")
    host.configure(IMPATIENT | NO_LEDGER, project="stuck")

    for _ in range(3):
        turn = ask(host, "stuck")
        assert turn.clean
        assert "still loading" in search_line(turn.log)

    assert recalls(host)
    assert len(eventually(provider.hanging)) == 1, "one load serves every chat"
    breakers = host.stats()["per_subdir_breaker"]
    assert not any(breaker["failure_count"] for breaker in breakers.values())

    heal(host)
    host.post("reset_breaker")  # The recalls that waited search now, and may miss their short deadline.
    host.configure(PATIENT, project="stuck")
    host.seed(FACT, project="stuck")
    assert recalls(host, "stuck")


def test_the_host_boots_and_answers_while_the_default_store_hangs(host):
    host.provider.fail("embedding", "hang")
    start(host, IMPATIENT | NO_LEDGER, seed=False)
    eventually(host.provider.hanging)

    assert ask(host).clean
    assert host.provider.hanging()


def test_a_git_clone_guards_chats_that_use_the_default_local_model(real_host, local_model):
    def make_the_model_hang():
        import threading

        import models

        from helpers import kvp

        gate, embed = threading.Event(), models.LocalSentenceTransformerWrapper.embed_query
        models.LocalSentenceTransformerWrapper.embed_query = lambda *args: gate.wait() and embed(*args)
        kvp.set_runtime("gate", gate)

    def release():
        from helpers import kvp

        kvp.get_runtime("gate").set()

    host = real_host
    question_alone = {"memory_recall_history_len": 1}  # The host's greeting would outweigh it.
    host.start("git", embedder="local", settings=PATIENT, memory=question_alone, knowledge=True)
    host.provider.reply("fragments", [PREFERENCE])
    say_and_memorize(host.chat(), "I like green tea.")
    host.configure_memory(NO_MEMORIZING)
    assert PREFERENCE in host.texts()
    assert PREFERENCE in host.chat().say("Which tea does the user prefer in the morning?").prompt

    host.call(make_the_model_hang)
    host.configure(IMPATIENT)
    turn = host.chat().say("What should I drink?")
    assert turn.clean
    assert live_recalls(host)

    host.call(release)
    eventually(lambda: not live_recalls(host))
    assert host.provider.requests("embedding") == []


SLOW_LOCAL_MODEL = """
import time

import models
from helpers import kvp
from helpers.extension import Extension


class SlowModel:
    def __init__(self, *arguments, **options):
        steps = kvp.get_runtime("builds")
        steps.append("begin")
        time.sleep(4 if len(steps) == 1 else 0)
        steps.append("end")


class UseSlowModel(Extension):
    def execute(self, **kwargs):
        kvp.set_runtime("builds", [])
        models.SentenceTransformer = SlowModel
"""
# Gives the preload the head start that importing the plugin gives it outside the tests.
HEAD_START = """
import threading
import time

from helpers import kvp
from helpers.extension import Extension


class Dawdle(Extension):
    def execute(self, **kwargs):
        kvp.set_runtime("early threads", [thread.name for thread in threading.enumerate()])
        time.sleep(0.5)
"""


def test_the_warm_up_and_the_hosts_preload_build_the_local_model_in_turn(real_host):
    def noted(name):
        from helpers import kvp

        return kvp.get_runtime(name)

    real_host.write("usr/extensions/python/startup_migration/_10_slow_model.py", SLOW_LOCAL_MODEL)
    real_host.write("usr/extensions/python/_functions/__main__/init_a0/end/_10_dawdle.py", HEAD_START)

    real_host.start(embedder="local")

    eventually(lambda: len(real_host.call(noted, "builds")) >= 4)
    assert real_host.call(noted, "builds")[:4] == ["begin", "end", "begin", "end"]
    early = real_host.call(noted, "early threads")
    assert not any("memory_hardening" in name for name in early), "they can deadlock the host's file watchers"
