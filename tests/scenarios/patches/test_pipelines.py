"""The two pipelines inside a host: what wraps it, whose recall runs, and who gets the blame."""

from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from threading import Event

import pytest

from tests.harness import carry_on, eventually
from tests.scenarios.patches.support import start, use

OSLO, QUESTION = "The staging database lives in Oslo.", "Where does the staging database live?"
RECALL = "plugins/_memory/extensions/python/message_loop_prompts_after/_50_recall_memories.py"


def wrappers():
    from helpers import kvp

    seams = kvp.get_runtime("memory_hardening.plugin").registry._seams.values()
    return {seam.name: len(seam.patches) for seam in seams}


def test_each_host_function_has_one_wrapper(host):
    counts = start(host).call(wrappers)
    assert {"insert_documents", "search_similarity_threshold", "initialize"} <= counts.keys()
    assert set(counts.values()) == {1}


def count_hosts_searches():
    from plugins._memory.helpers.memory import Memory

    search, Memory.searches = Memory.search_similarity_threshold, 0

    def counting(*arguments, **options):
        Memory.searches += 1
        return search(*arguments, **options)

    Memory.search_similarity_threshold = counting


def hosts_searches():
    from plugins._memory.helpers.memory import Memory

    return Memory.searches


@pytest.mark.parametrize(
    ("old", "new", "searches"),
    [("# cleanup", "# Another comment", 0), ('"\\n\\n".join([mem.', '"\\n* ".join([mem.', 2)],
    ids=["comment", "code"],
)
def test_a_recall_that_was_changed_runs_itself(real_host, old, new, searches):
    host = real_host
    host.prepare(memory={"memory_memorize_enabled": False})
    stock = (source := host.root / RECALL).read_text()
    assert old in stock
    try:
        host.write(source, stock.replace(old, new))
        host.boot().seed(OSLO)
        host.call(count_hosts_searches)
        assert f"] {OSLO}" in host.chat().say(QUESTION).prompt
        assert host.call(hosts_searches) == searches
    finally:
        host.write(source, stock)


@pytest.mark.parametrize("ledger", [True, False])
def test_an_escaped_emoji_is_stored_embedded_and_recalled(real_host, ledger):
    host = start(real_host, settings={"ledger_enabled": ledger}, memory={"memory_memorize_enabled": True})
    host.provider.reply("fragments", '["The user prefers the night train \\ud83d\\ude86 to Oslo."]')
    assert host.chat().say("Note this.").clean
    host.wait_for_memorize()
    host.provider.reply("fragments", [])
    assert "saved" in use(host, "memory_save", text="Ferry tickets 🚢 are in the drawer.", icon="🚢")

    host.restart()

    for question, fact in {"Prefers the night train?": "train 🚆", "Ferry tickets?": "tickets 🚢"}.items():
        turn = host.chat().say(question)
        assert turn.clean and fact in turn.prompt and "Found by keyword" not in turn.prompt
    assert "icon: 🚢" in use(host, "memory_load", query="Ferry tickets")
    assert host.stats()["status"]["state"] == "healthy"


def break_searches(broken):
    from plugins._memory.helpers.memory import Memory

    def search(*arguments, **options):
        raise KeyError("broken")

    store = Memory.index["default"].store
    if broken:
        store.search = store.rank = search
    else:
        del store.search, store.rank


def test_an_error_that_is_not_the_embedders_opens_no_breaker(host):
    start(host, "keyword_fallback").seed(OSLO)
    host.call(break_searches, True)

    assert all(host.chat().say(QUESTION).clean for _ in range(3))

    [notice] = host.notifications()
    assert "KeyError" in notice["message"] and "embedding" not in notice["message"]
    assert host.stats()["status"]["state"] == "degraded"
    host.call(break_searches, False)
    assert OSLO in host.chat().say(QUESTION).prompt
    assert host.stats()["status"]["state"] == "healthy"


def is_serving(host):
    return host.stats()["ledger"]["serving"]


def test_recalls_that_are_embedding_when_the_ledger_goes_off_get_their_memories(host):
    start(host, settings={"recall_deadline_sec": 60}).seed(OSLO)
    host.provider.fail("embedding", "hang")
    turns = [host.chat().send(QUESTION) for _ in range(2)]
    eventually(lambda: len(host.provider.hanging("embedding")) == 2)

    host.configure({"ledger_enabled": False})
    eventually(lambda: not is_serving(host))
    host.provider.heal()

    for prompt in [*(turn.result().prompt for turn in turns), host.chat().say(QUESTION).prompt]:
        assert OSLO in prompt and "Found by keyword" not in prompt
    assert host.notifications() == []


def test_a_project_keeps_its_own_model_when_the_ledger_goes_off_under_its_recall(host):
    start(host, settings={"recall_deadline_sec": 60}).use_models(project="p", embedder="private")
    host.seed(OSLO, project="p")
    host.provider.fail("embedding", "hang", model="private")
    turn = host.chat("p").send(QUESTION)
    eventually(lambda: host.provider.hanging("embedding"))

    host.configure({"ledger_enabled": False})
    eventually(lambda: not is_serving(host))
    host.provider.heal()

    assert OSLO in turn.result().prompt
    assert not any("Oslo" in request.text for request in host.provider.requests("embedding", model="http"))


def intervene(chat, text):
    from agent import AgentContext, UserMessage

    AgentContext.get(chat).communicate(UserMessage(text))


@pytest.mark.parametrize("embedder_is_down", [False, True])
def test_a_message_sent_in_mid_turn_gets_its_own_memories(real_host, embedder_is_down):
    host = start(real_host, settings={"recall_deadline_sec": 60}, memory={"memory_recall_interval": 1})
    host.seed(OSLO, cat := "The user has a cat called Miso.")
    if embedder_is_down:
        host.provider.fail("embedding", 401)
    chat, gate = host.chat(), Event()
    turn = chat.send(QUESTION, carry_on(gate=gate), carry_on())
    turn.wait_for_step(1)

    host.call(intervene, chat.id, "Cat called Miso?")
    gate.set()

    first, *_, last = turn.result().prompts
    assert cat not in first and cat in last


async def use_store_until_told(name):
    """As the four tools do, each user in its own store: stock's FAISS object fails under two at once.

    Returns the errors, and how many rounds there were.
    """
    import asyncio
    import traceback

    from plugins._memory.helpers.memory import Memory

    from helpers import kvp

    errors, rounds = [], 0
    while not kvp.get_runtime("enough"):
        rounds += 1
        try:
            memory = await Memory.get_by_subdir(f"projects/{name}")
            await asyncio.sleep(0.01)
            await memory.insert_text(f"Kept {name}{rounds}", {})
            key = await memory.insert_text(f"Deleted {name}d{rounds}", {})
            await memory.insert_text(text := f"Forgotten {name}f{rounds}", {})
            assert await memory.search_similarity_threshold(text, 3, 0.99, "area == 'main'")
            assert await memory.delete_documents_by_ids([key])
            assert await memory.delete_documents_by_query(text, 0.99, "area == 'main'")
        except Exception:
            errors.append(traceback.format_exc())
    return errors, rounds


def say_enough():
    from helpers import kvp

    kvp.set_runtime("enough", True)


def test_calls_carry_on_while_the_ledger_is_switched_under_them(host):
    start(host)
    for name in "ab":
        host.seed(OSLO, project=name)
    with ThreadPoolExecutor() as beside:
        users = {
            name: beside.submit(host.call, use_store_until_told, name, loop="AgentContext") for name in "ab"
        }
        try:
            for on, _ in zip(cycle([False, True]), range(6), strict=False):
                before = len(host.provider.requests("embedding"))
                eventually(lambda: len(host.provider.requests("embedding")) > before + 10)  # noqa: B023
                host.configure({"ledger_enabled": on})
                eventually(lambda: is_serving(host) == on)  # noqa: B023
        finally:
            host.call(say_enough)
        results = {name: user.result() for name, user in users.items()}

    assert [errors for errors, _ in results.values()] == [[], []]
    host.restart()
    for name, (_, rounds) in results.items():
        assert host.texts(name) == sorted([OSLO, *(f"Kept {name}{number + 1}" for number in range(rounds))])
