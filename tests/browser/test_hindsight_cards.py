"""The Hindsight cards in Chromium, against the real server."""

from playwright.sync_api import expect

from tests.harness import answer, eventually
from tests.services.bank import unique
from tests.services.fixtures import hindsight_url, proxy, server  # noqa: F401
from tests.services.rig import LONG_ANSWER, plugin_settings

FACT = "The kiln runs at 1240 degrees."
QUESTION = "How many degrees does the kiln run at?"


def test_connection_migration_recall_drill_and_outbox(standin_host, visit, proxy, server):  # noqa: F811
    host, bank = standin_host, unique()
    host.allow_port(proxy.port)
    host.start(settings=plugin_settings(proxy.url, bank_scope="explicit", bank_id=bank))
    board = visit(host)
    board.press("Test the connection")
    expect(board.card("hindsight")).to_contain_text(f"answers at {proxy.url}. Bank: {bank}.")
    board.press("Show the bank in use")
    expect(board.card("hindsight_bank")).to_contain_text(f"Bank: {bank}")

    (memory,) = host.seed(FACT)
    board.tab("Stores")
    board.press("Manage default")
    board.press("Migrate to Hindsight")
    board.confirm("Migrate")
    expect(board.root.get_by_role("list", name="Stores")).to_contain_text("done: 1 copied")
    assert FACT in " ".join(server.texts(bank))

    host.post("stores", {"action": "purge", "ids": [memory]})
    host.chat().say(QUESTION)
    board.tab("Last recalls")
    recall = board.root.get_by_role("listitem").filter(has_text=f"Hindsight bank {bank}")
    expect(recall).to_contain_text(FACT)
    expect(recall.locator(".mh-score").first).to_contain_text(".")

    host.post("dashboard", {"action": "drill", "backend": "hindsight", "fault": "failing"})
    recalls = len(proxy.seen("recall"))
    assert FACT not in host.chat().say("At how many degrees is the kiln run?").prompt
    assert len(proxy.seen("recall")) == recalls
    board.press("End the drill")

    host.post("dashboard", {"action": "hold", "backend": "hindsight"})
    host.chat().say("The glaze is celadon.", answer(LONG_ANSWER))
    board.tab("Features")
    board.press("Show the items")
    item = board.root.get_by_role("list", name="Outbox").get_by_role("listitem").filter(has_text="celadon")
    board.press("Drop", item)
    board.confirm("Drop")
    eventually(lambda: "celadon" not in host.post("hindsight", {"action": "list"}).text)
