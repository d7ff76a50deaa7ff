"""The Hindsight cards' buttons, against the real server."""

from playwright.sync_api import expect

from tests.harness import answer, eventually
from tests.services.bank import unique
from tests.services.fixtures import hindsight_url, proxy, server  # noqa: F401
from tests.services.rig import LONG_ANSWER, plugin_settings, prefixed

FACT = "The kiln runs at 1240 degrees."


def test_connection_migration_and_outbox(standin_host, visit, proxy, server):  # noqa: F811
    host, bank, other = standin_host, unique(), unique()
    host.allow_port(proxy.port)
    host.start(settings=plugin_settings(proxy.url, bank_scope="explicit", bank_id=bank, recall_enabled=False))
    host.seed(FACT)
    board = visit(host)

    proxy.hang("version")
    board.press("Test the connection")
    board.press("Test the connection")
    board.expect_toast("is still running")
    proxy.heal()
    expect(board.card("hindsight")).to_contain_text(f"answers at {proxy.url}. Bank: {bank}.")
    proxy.answer("version", {"detail": "<b>No entry</b>"}, status=401, times=1)
    board.press("Test the connection")
    board.expect_toast("<b>No entry</b>")

    board.tab("Stores")
    board.press("Manage default")
    board.press("Migrate to Hindsight")
    expect(board.dialog).to_contain_text(bank)
    board.confirm("Migrate")
    eventually(lambda: FACT in " ".join(server.texts(bank)))

    proxy.answer(b"The glaze", {"detail": "Refused."}, status=422)
    for colour in ("celadon", "tenmoku", "shino"):
        host.chat().say(f"The glaze is {colour}.", answer(LONG_ANSWER))
    eventually(lambda: host.stats()["hindsight"]["outbox"]["parked"] == 3)
    proxy.heal()
    board.press("Show the outbox")
    items = board.root.get_by_role("list", name="Outbox").get_by_role("listitem")
    board.press("Drop", items.filter(has_text="celadon"))
    expect(board.dialog).to_contain_text("celadon")
    board.confirm("Drop")
    expect(items).to_have_count(2)
    board.press("Retry", items.filter(has_text="tenmoku"))
    eventually(lambda: "tenmoku" in " ".join(server.texts(bank)))
    host.configure(prefixed(bank_id=other))
    board.press("Move", items.filter(has_text="shino"))
    board.confirm("Move")
    expect(items).to_have_count(0)
    eventually(lambda: "shino" in " ".join(server.texts(other)))
    assert "celadon" not in " ".join(server.texts(bank) + server.texts(other))
