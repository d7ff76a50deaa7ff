"""What a turn looks like once the real server has it."""

import json

import pytest

from helpers.core.outcomes import PlainError
from helpers.hindsight.database import FILE_NAME
from tests.harness import eventually

from .bank import unique
from .hindsight_server import KEY
from .rig import LONG_ANSWER

TOKEN = "sk-" + "4fT9xQ2mV7bN1cZ8kL3pR6wY"
STORED_SECRET = "correct-horse-battery"


def test_a_turn_is_one_document_with_its_tags_and_metadata(rig, server):
    for repository in ("glazes", "studio", "untouched"):
        (rig.folder / "work" / repository / ".git").mkdir(parents=True)
    chat = rig.chat("studio")
    chat.ask(f"Fix glazes/mix.py and studio/plan.md with {TOKEN}")
    chat.tool_returned("code_execution_tool", "line\n" * 1000)
    chat.answer("<think>private musing</think>Both are fixed.")
    rig.drain()

    [document] = server.documents(rig.bank("studio"))
    assert document["original_text"] == (
        "User: Fix glazes/mix.py and studio/plan.md with [redacted]\n\n"
        "Tool code_execution_tool: " + "line\n" * 80 + " [collapsed]\n\nAssistant: Both are fixed."
    )
    assert document["id"].startswith("a0-chat-")
    assert sorted(document["tags"]) == ["agent-zero", "hindsight", "project:studio", "repo:glazes"]
    assert document["document_metadata"] == {
        "source": "agent-zero",
        "kind": "turn",
        "profile": "agent0",
        "bank_strategy": "project",
        "chat_id": chat.id,
        "redactions": "1",
        "collapsed_tool_results": "1",
    }


def test_each_turn_is_sent_once_and_a_shorter_one_erases_nothing(rig, proxy, server):
    chat = rig.chat()
    for text in ("First: " + "a long story. " * 100, "Second", "Third"):
        chat.tell(text)
        rig.drain()

    assert len(proxy.seen(b"First")) == 1
    memories = " ".join(server.memories(rig.bank()))
    assert [memories.count(word) for word in ("First", "Second", "Third")] == [1, 1, 1]


def test_the_same_text_from_two_chats_is_stored_once(rig, server):
    for _ in range(2):
        rig.chat().tell("The kiln runs at 1240 degrees.")
        rig.tool("retain", content="Glazes are mixed on Mondays.")
        rig.drain()

    assert len(server.memories(rig.bank())) == 2


def test_a_short_turn_joins_the_next_even_across_a_restart(rig, server):
    chat = rig.chat()
    chat.tell("I am Ada.", "Hello.")
    assert [item["state"] for item in rig.items()] == ["draft"]

    rig.restart()
    resumed = rig.chat(chat_id=chat.id)
    resumed.tell("I throw pots.")
    rig.drain()

    assert server.texts(rig.bank()) == [
        f"User: I am Ada.\n\nAssistant: Hello.\n\nUser: I throw pots.\n\nAssistant: {LONG_ANSWER}"
    ]


def test_a_short_or_unfinished_last_turn_is_sent_in_the_end(rig, server):
    rig.chat().tell("I am Ada.", "Hello.")
    rig.chat().ask("I was stopped before any answer.")

    rig.skip(31)
    eventually(lambda: rig.outcomes("retain") == ["held", "stored"])
    rig.hurry(lambda: not rig.items(), step=600)
    assert len(server.documents(rig.bank())) == 2


def test_every_n_turns_go_together(rig, server):
    rig.configure(retain_every_turns=3)
    chat = rig.chat()
    for number in range(7):
        chat.tell(f"Turn {number}")
    rig.drain()

    assert [text.count("User: ") for text in server.texts(rig.bank())] == [3, 3]
    assert [item["state"] for item in rig.items()] == ["draft"]


def test_a_long_turn_is_split_and_loses_no_word(rig, server):
    rig.configure(retain_context_chars=500)
    words = [f"word{number}" for number in range(300)]
    rig.chat().tell(" ".join(words), "Ok.")
    rig.drain()

    texts = server.texts(rig.bank())
    assert max(map(len, texts)) <= 500
    assert sorted(word for text in texts for word in text.split() if word.startswith("word")) == sorted(words)
    assert not rig.items()


def test_recalled_memory_of_either_backend_is_not_retained_again(rig, proxy, server):
    server.seed(rig.bank(), "The kiln runs at 1240 degrees.")
    chat = rig.chat()

    block = chat.ask("How hot is the kiln?", native="# Memories\n\nThe wheel turns anticlockwise in Japan.")
    chat.tool_returned("memory_load", "area: main\nContent: The clay comes from Devon by barge.")
    chat.tool_returned("hindsight_recall", block)
    chat.tool_returned("parallel", json.dumps({"jobs": [{"tool_name": "memory_load", "result": "Devon"}]}))
    chat.answer(
        f"{block} I know this: The kiln runs at 1240 degrees. The wheel turns anticlockwise in Japan. "
        "The clay comes from Devon by barge."
    )
    rig.drain()

    assert "1240" in block
    [sent] = proxy.seen("/memories")
    assert sent.json["items"][0]["content"] == (
        "User: How hot is the kiln?\n\nAssistant: I know this: [recalled]. [recalled]. [recalled]."
    )


def test_no_field_carries_a_secret_to_the_disk_the_server_or_an_event(rig, proxy):
    secrets = f"{TOKEN} {STORED_SECRET} {KEY}"
    rig.secrets["STUDIO"] = STORED_SECRET
    rig.configure(retain_tags=[TOKEN], retain_document_prefix=STORED_SECRET, retain_max_tool_result_chars=20)
    proxy.cut("/memories")
    chat = rig.chat()
    chat.ask(f"Use {secrets}")
    chat.tool_returned("shell", f"cut here {TOKEN}")
    chat.answer(f"I used {secrets}. {LONG_ANSWER}")
    rig.tool("retain", content=secrets, context=secrets, tags=secrets.split(), document_prefix=TOKEN)
    rig.tool("recall", query=secrets, tags=secrets.split())

    on_disk = b"".join(path.read_bytes() for path in rig.folder.glob(f"{FILE_NAME}*")).decode(errors="ignore")
    proxy.heal()
    rig.drain()

    assert "§§secret(STUDIO)" in on_disk
    sent = " ".join(request.path + request.body.decode() for request in proxy.requests)
    for place in (on_disk, sent, repr(rig.seen), repr(rig.backend.snapshot())):
        assert not [secret for secret in (TOKEN[:10], STORED_SECRET, KEY) if secret in place]
    assert (rig.folder / FILE_NAME).stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({}, False),
        ({"retain_skip_if_no_user_message": False}, True),
        ({"retain_policy_enabled": False}, True),
    ],
)
def test_a_turn_that_no_message_started(rig, server, settings, kept):
    rig.configure(**settings)
    rig.chat().answer()
    rig.drain()

    assert bool(server.documents(rig.bank())) is kept


def test_the_retain_tool_says_queued_while_the_server_hangs(rig, proxy, server):
    proxy.hang("/memories")
    rig.configure(retain_timeout_seconds=0.2)

    assert rig.tool("retain", content="Glazes are mixed on Mondays.", async_mode="false").startswith("Queued")
    assert "TimeoutError" in rig.hurry(lambda: rig.items()[0]["reason"])

    rig.configure(retain_timeout_seconds=30)
    proxy.heal()
    rig.drain()
    assert server.memories(rig.bank()) == ["Glazes are mixed on Mondays."]


def test_the_retain_tool_says_stored_only_once_it_is(rig, proxy, server):
    rig.configure(retain_async=False, retain_timeout_seconds=60)

    reply = rig.tool(
        "retain", "studio", content="Mix on Mondays.", tags='["rota"]', document_prefix="my notes"
    )

    assert reply.startswith("Stored")
    [document] = server.documents(rig.bank("studio"))
    assert (document["tags"], document["id"][:9]) == (["rota"], "my-notes-")
    proxy.answer("/memories", {"detail": "no"}, status=422)
    with pytest.raises(PlainError, match="parked"):
        rig.tool("retain", content="Refused.")


def test_tools_reach_only_the_chats_bank_and_the_listed_ones(rig, proxy, server):
    listed, foreign = unique(), unique()
    rig.configure(tool_banks=[listed])
    server.seed(listed, "The team meets in the annex.")

    assert "annex" in rig.tool("recall", query="Where does the team meet?", bank_id=listed)
    rig.tool("retain", content="Bring aprons.", bank_id=listed)
    rig.drain()
    assert len(server.documents(listed)) == 2
    assert "retain_mission" not in server.overrides(listed)

    for tool in ("recall", "reflect", "retain"):
        with pytest.raises(PlainError, match="out of reach"):
            rig.tool(tool, query="team", content="team", bank_id=foreign)
    assert not proxy.seen(lambda request: foreign in request.path)
