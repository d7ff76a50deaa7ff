"""The browser's route and the agent's tool, by what reaches a prompt."""

import re

from tests.harness import eventually
from tests.scenarios.guards.support import PATIENT
from tests.scenarios.patches.support import start, use
from tests.scenarios.pins.test_pins import told

OSLO, DUBLIN = "The staging database lives in Oslo.", "The staging database lives in Dublin."
KILN, QUESTION = "The kiln fires on Fridays.", "Where does the staging database live?"


def ask(host, action, **fields):
    return host.post("memories", {"action": action, **fields}).json()


def test_the_user_and_the_agent_look_after_memories(host):
    start(host, settings=PATIENT | {"pins_budget_chars": 0})
    trace_edit_and_move_to_a_store_with_another_model(host)
    manage_one_store_and_see_no_other(host)


def trace_edit_and_move_to_a_store_with_another_model(host):
    host.ensure_project("home")
    host.provider.dimensions["of-the-home"] = 64
    host.use_models(project="home", embedder="of-the-home")
    use(host, "memory_save", text=OSLO)
    host.seed(KILN)
    assert OSLO in host.chat().say(QUESTION).prompt
    host.toggle(False)
    host.toggle(True)
    host.restart()

    kiln, oslo = ask(host, "list")["memories"]
    assert (oslo["source"], bool(oslo["chat"])) == ("saved by the agent", True)
    assert oslo["recalled_at"] and not kiln["recalled_at"]

    assert KILN in use(host, "memory_load", query=KILN)
    assert ask(host, "list")["memories"][0]["recalled_at"]

    key, earlier = oslo["id"], host.chat()
    assert "has changed" in ask(host, "edit", id=key, text=DUBLIN, was=KILN)["error"]
    for action, fields in (("edit", {"text": " "}), ("move", {"to": "../x"}), ("list", {"offset": -1})):
        assert ask(host, action, id=key, **fields)["error"]
    assert ask(host, "edit", id=key, text=DUBLIN, was=OSLO)["ok"]
    host.configure_memory({"memory_memorize_enabled": True, "memory_memorize_consolidation": False})
    host.provider.reply("fragments", [OSLO])
    assert earlier.say("Thanks.").clean
    host.wait_for_memorize()
    assert OSLO not in host.texts(), "the chat that it came from does not undo the edit"
    host.configure_memory({"memory_memorize_enabled": False})
    moved = ask(host, "move", id=key, to="projects/home")
    assert DUBLIN in host.chat("home").say(QUESTION).prompt
    assert eventually(lambda: host.stats()["stores"]["projects/home"]["waiting_for_vectors"] == 0)
    assert host.texts() == [KILN]

    assert all(host.post(route, body).json()["ok"] for route, body in moved["undo"])
    assert (host.texts(), host.texts("home")) == (sorted([DUBLIN, KILN]), [])


def manage_one_store_and_see_no_other(host):
    def manage(action, chat=None, **arguments):
        return use(host, "memory_manage", chat or host.chat("work"), action=action, **arguments)

    [key] = host.seed(OSLO, project="work")
    host.seed(KILN, project="home")
    ask(host, "edit", store="projects/work", id=key, text=DUBLIN)

    assert "Memories: 1," in (status := manage(" Status "))
    assert DUBLIN in (listed := manage("list"))
    assert OSLO in (before := manage("history", query="Where was staging before? And the kiln?"))
    assert not re.search("kiln|home", status + listed + before)
    assert "only the user" in manage("undo", change=re.search(r"Change (\d+)", before)[1])

    use(host, "memory_delete", chat := host.chat("work"), ids=key)
    forgotten = manage("history", query="staging")
    assert "withheld" in forgotten and not re.search("Oslo|Dublin", forgotten)
    assert "changed nothing" in manage("undo", host.chat("home"))
    assert "1 brought back" in manage("undo", chat)
    assert DUBLIN in told(host, "The agent undid a change to memory")[0]
    assert host.texts("work") == [DUBLIN]
