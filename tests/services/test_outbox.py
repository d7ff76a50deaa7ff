"""Turns reach the real server exactly once, whatever happens on the way."""

import pytest

from helpers.core.outcomes import PlainError
from helpers.hindsight.database import FILE_NAME
from helpers.hindsight.outbox.sender import WINDOW
from tests.harness import eventually

from .bank import unique
from .fault_proxy import FaultProxy

RETAIN = "/memories"


def polls(request):
    return "/operations/" in request.path


def copies(server, bank, marker):
    return sum(memory.count(marker) for memory in server.memories(bank))


def test_a_turn_during_an_outage_is_replayed_at_once_after_a_restart(rig, proxy, server):
    rig.configure(bank_config_policy="never")
    server.configure(rig.bank(), retain_extraction_mode="chunks", enable_observations=False)
    proxy.cut(RETAIN)
    rig.chat().tell("The kiln runs at 1240 degrees.")
    rig.hurry(lambda: rig.items()[0]["failures"] >= 6, step=100)  # Its next try is minutes away.

    rig.backend.stop()
    proxy.heal()
    rig.restart()

    eventually(lambda: not rig.items())
    assert copies(server, rig.bank(), "1240 degrees") == 1
    assert len({request.json["operation_id"] for request in proxy.seen(RETAIN)}) == 1


def test_an_outage_is_reported_backed_off_and_never_parks_an_item(rig, proxy, server):
    proxy.cut()
    rig.chat().tell("The kiln runs at 1240 degrees.")
    rig.hurry(lambda: len(proxy.requests) > 15, step=100)

    assert [(item["state"], item["failures"]) for item in rig.items()] == [("queued", 0)]
    assert "cannot reach" in rig.open_problems()["hindsight_unreachable"]
    before = len(proxy.requests)
    for _ in range(20):
        rig.skip(1)
    assert len(proxy.requests) <= before + 1

    proxy.heal()
    rig.hurry(lambda: not rig.items() and not rig.open_problems(), step=30)
    assert copies(server, rig.bank(), "1240 degrees") == 1


def test_a_reply_that_is_lost_after_the_server_accepted_stores_one_copy(rig, proxy, server):
    proxy.lose_reply(RETAIN, times=2)
    rig.chat().tell("The kiln runs at 1240 degrees.")
    rig.drain()

    assert len(proxy.seen(RETAIN)) == 3
    assert copies(server, rig.bank(), "1240 degrees") == 1
    operations = server.ask("GET", rig.bank(), "operations")["operations"]
    assert [operation["task_type"] for operation in operations].count("batch_retain") == 1


def test_an_accepted_item_stays_queued_until_its_operation_completes(rig, proxy):
    proxy.answer(polls, {"status": "pending", "child_operations": [{"error_message": "LLM is slow"}]})
    rig.chat().tell("The kiln runs at 1240 degrees.")

    assert "LLM is slow" in rig.hurry(lambda: rig.open_problems().get("hindsight_stuck"), step=600)
    assert rig.outcomes("retain") == ["queued"]

    proxy.heal()
    rig.hurry(lambda: not rig.open_problems(), step=300)
    assert rig.outcomes("retain") == ["queued", "stored"]


def test_an_operation_that_fails_is_reported_retried_and_at_last_parked(rig, proxy, server):
    proxy.answer(polls, {"status": "failed", "error_message": "LLM said 401\nTraceback (most recent"})
    rig.chat().tell("The kiln runs at 1240 degrees.")

    [parked] = rig.hurry(lambda: rig.items("parked"), step=3600)
    assert parked["reason"] == "the operation failed on the server: LLM said 401"
    assert rig.told("hindsight_retain_failed")
    assert "stored" not in rig.outcomes("retain")
    assert len({request.json["operation_id"] for request in proxy.seen(RETAIN)}) == 10

    proxy.heal()
    assert rig.act("retry", state="parked")["count"] == 1
    rig.drain()
    assert copies(server, rig.bank(), "1240 degrees") == 1
    eventually(lambda: not rig.open_problems())


def test_an_operation_that_the_server_forgot_is_sent_again(rig, proxy, server):
    proxy.answer(RETAIN, {"success": True, "operation_id": "never-kept"}, times=1)
    rig.chat().tell("The kiln runs at 1240 degrees.")
    rig.drain()

    assert copies(server, rig.bank(), "1240 degrees") == 1


@pytest.mark.parametrize("status", [422, 413, 500, 403, None])
def test_one_bad_item_is_parked_and_blocks_no_other(rig, proxy, server, status):
    if status:
        proxy.answer(b"poison", {"detail": "refused"}, status=status)
    else:
        proxy.cut(b"poison")
    for text in ("poison", "first good turn", "second good turn"):
        rig.chat().tell(text)

    eventually(lambda: rig.outcomes("retain").count("stored") == 2)
    [parked] = rig.hurry(lambda: rig.items("parked"), step=3600)
    assert str(status or "cannot reach") in parked["reason"]
    assert parked["reason"] in eventually(lambda: rig.open_problems().get("hindsight_parked"))

    assert rig.act("drop", ids=[parked["id"]])["count"] == 1
    eventually(lambda: not rig.items() and not rig.open_problems())
    assert len(server.documents(rig.bank())) == 2


def test_half_an_emoji_a_nul_and_a_tokenizer_marker_are_stored_and_searched(rig, server):
    rig.chat().tell("The glaze \ud83d is\0 called <|endoftext|> celadon.")
    rig.drain()

    assert "The glaze \ufffd is called <|endoftext|> celadon." in server.texts(rig.bank())[0]
    assert "celadon" in rig.chat().ask("What is the glaze \ud83d\0 <|endoftext|> called?")


def test_retry_after_is_honoured(rig, proxy):
    proxy.answer(RETAIN, {"detail": "busy"}, status=503, headers={"Retry-After": "500"}, times=1)
    rig.chat().tell("The kiln runs at 1240 degrees.")
    eventually(lambda: rig.backend.submit(pause_of(rig)).result())

    for _ in range(8):
        rig.skip(50)
    assert rig.chat().ask("How hot is the kiln?") == ""
    assert len(proxy.seen(RETAIN)) == 1
    assert not proxy.seen("/recall")

    rig.hurry(lambda: "stored" in rig.outcomes("retain"), step=30)


def pause_of(rig):
    async def pause(parts):
        return parts.client.pause_left(rig.workspace().server)

    return pause


def test_a_wrong_key_holds_items_until_it_is_corrected(rig, server):
    right = rig.settings.hindsight_api_key
    rig.configure(api_key="not-the-key-123")
    rig.chat().tell("The kiln runs at 1240 degrees.")

    assert "hindsight_api_key" in eventually(lambda: rig.open_problems().get("hindsight_unreachable"))
    rig.configure(api_key=right)
    rig.drain()
    assert copies(server, rig.bank(), "1240 degrees") == 1


def test_an_item_keeps_its_server_and_bank_until_it_is_moved(rig, proxy, server):
    with FaultProxy() as old:
        rig.configure(base_url=old.url, api_key="")
        old_bank = rig.bank()
        rig.chat().tell("Queued for the old server.")
        rig.backend.stop()
        rig.configure(
            base_url=proxy.url, api_key=server.headers["Authorization"][7:], bank_id_prefix=unique()
        )
        rig.restart()
        rig.chat().tell("Queued for the new server.")

        eventually(lambda: "stored" in rig.outcomes("retain"))
        assert "move" in rig.open_problems()["hindsight_unreachable"]
        assert not proxy.seen(b"old server")
        assert not [request for request in old.requests if "authorization" in request.headers]

        assert rig.act("move", server=old.url)["count"] == 1
        rig.drain()
    assert len(server.documents(rig.bank())) == 2
    assert not server.banks(old_bank)


def test_an_item_that_was_sent_can_be_moved_to_another_bank(rig, proxy, server):
    other = unique()
    proxy.answer(lambda request: polls(request) and other not in request.path, {"status": "pending"})
    rig.chat().tell("The kiln runs at 1240 degrees.")
    eventually(lambda: rig.items("sent"))

    rig.act("move", state="sent", to_bank=other)
    rig.drain()

    assert "1240 degrees" in server.texts(other)[0]
    assert server.overrides(other) == {}


def test_a_server_that_hangs_holds_up_no_other(rig, proxy):
    with FaultProxy() as hung:
        hung.hang()
        rig.configure(base_url=hung.url, bank_config_timeout_seconds=200)
        rig.chat().tell("For the server that hangs.")
        eventually(lambda: hung.requests)
        rig.configure(base_url=proxy.url)
        rig.chat().tell("For the server that works.")

        eventually(lambda: "stored" in rig.outcomes("retain"))
        assert len(hung.requests) == 1


def test_a_backlog_is_fed_to_the_server_a_window_at_a_time(rig, proxy):
    proxy.answer(RETAIN, {"success": True, "operation_id": "any"})
    proxy.answer(polls, {"status": "pending"})
    for number in range(WINDOW + 5):
        rig.tool("retain", content=f"Note {number}")

    eventually(lambda: len(proxy.seen(polls)) > WINDOW)
    assert len(proxy.seen(RETAIN)) == WINDOW

    rig.skip(61)  # Operations that stay pending give up their places.
    eventually(lambda: len(proxy.seen(RETAIN)) == WINDOW + 5)


def test_an_item_behind_a_slow_one_is_not_asked_about_at_once(rig, proxy):
    async def first_wait(parts):
        query = "SELECT due_at - sent_at FROM items ORDER BY id DESC"
        return parts.database.execute(query).fetchone()[0]

    proxy.answer(RETAIN, {"success": True, "operation_id": "any"})
    proxy.answer(polls, {"status": "pending"})
    rig.tool("retain", content="The slow one.")
    eventually(lambda: rig.items("sent"))
    rig.skip(30)
    rig.tool("retain", content="The one behind it.")
    eventually(lambda: len(rig.items("sent")) == 2)

    assert rig.backend.submit(first_wait).result() >= 1.5


def test_the_size_limit_warns_early_then_refuses_and_keeps_what_it_holds(rig, proxy):
    proxy.cut()
    rig.configure(outbox_max_mb=1, retain_context_chars=50_000)
    chat = rig.chat()
    for number in range(18):
        chat.tell(f"{number} " + "clay " * 9400)
    eventually(lambda: "hindsight_outbox_filling" in rig.open_problems())
    assert "failed" not in rig.outcomes("retain")

    for number in range(18, 26):
        chat.tell(f"{number} " + "clay " * 9400)
    eventually(lambda: "hindsight_outbox_full" in rig.open_problems())
    assert "failed" in rig.outcomes("retain")
    assert rig.items()[0]["preview"].startswith("User: 0 clay")
    with pytest.raises(PlainError, match="limit of 1 MB"):
        rig.tool("retain", content="One more.")

    rig.act("drop", bank=rig.bank())
    eventually(lambda: not rig.open_problems())


def test_switching_hindsight_off_holds_the_outbox(rig, proxy):
    rig.configure(retain_min_chars=1000)
    rig.chat().tell("Waits for the next turn.")
    rig.configure(enabled=False)
    rig.hurry(lambda: rig.items("queued"), step=600)
    for _ in range(5):
        rig.skip(60)
    assert not proxy.requests
    assert "is off" in eventually(lambda: rig.open_problems().get("hindsight_unreachable"))

    rig.configure(enabled=True)
    rig.hurry(lambda: not rig.items())


def test_a_damaged_outbox_is_set_aside_and_turns_go_on(rig, server):
    rig.chat().tell("Before the damage.")
    rig.drain()
    rig.backend.stop()
    (rig.folder / FILE_NAME).write_bytes(b"not a database" * 100)
    rig.restart()

    rig.chat().tell("After the damage.")
    rig.drain()

    assert len(server.documents(rig.bank())) == 2
    assert rig.told("hindsight_outbox_damaged")
    assert next(rig.folder.glob("damaged-*")).read_bytes().startswith(b"not a database")


def test_an_outbox_that_cannot_be_opened_is_reported_and_costs_no_turn(rig, server):
    (rig.folder / FILE_NAME).mkdir()
    chat = rig.chat()
    assert chat.ask("How hot is the kiln?") == ""
    chat.answer()
    assert "cannot be written" in rig.open_problems()["hindsight_outbox_unwritable"]

    (rig.folder / FILE_NAME).rmdir()
    chat.tell("The disk is back.")
    assert not rig.open_problems()
    rig.drain()
    assert copies(server, rig.bank(), "How hot is the kiln?") == 1


@pytest.mark.parametrize(
    ("action", "arguments", "complaint"),
    [
        ("drop", {}, "name the items"),
        ("drop", {"state": "all"}, "`state` must be one of"),
        ("retry", {"ids": "one"}, "`ids` must be a list"),
        ("move", {"state": "draft", "to_bank": "a/b"}, "slash"),
        ("list", {"limit": 0}, "from 1 to 500"),
        ("choose_bank", {"bank": "x"}, "only a project"),
    ],
)
def test_a_bad_request_changes_nothing(rig, action, arguments, complaint):
    rig.chat().tell("Hi", "Hello")
    before = rig.items()

    with pytest.raises(PlainError, match=complaint):
        rig.act(action, **arguments)
    assert rig.items() == before


def test_the_list_is_paged(rig):
    for number in range(5):
        rig.chat().tell(f"Turn {number}", "Hello")

    first = rig.act("list", limit="3")
    rest = rig.act("list", limit=3, after=first["next_after"])

    assert [item["preview"][:12] for item in first["items"] + rest["items"]] == [
        f"User: Turn {n}" for n in range(5)
    ]
    assert rest["next_after"] is None
