from playwright.sync_api import expect

from tests.scenarios.store import inside

MARKUP = "<img src=x onerror=window.injected=1>"


def test_a_snapshot_is_taken_previewed_and_restored(standin_host, visit):
    host = standin_host
    host.start()
    [key] = host.seed(MARKUP)
    board = visit(host)
    card = board.card("backup")
    board.press("Back up now", card)
    expect(card).to_contain_text("Memories in it: 1")
    host.call(inside.delete, key)

    board.press("Show the snapshots", card)
    expect(card.get_by_text("would be lost with it")).to_be_visible()
    card.get_by_label("Stores to restore").first.select_option("default")
    board.press("Preview", card)
    expect(board.dialog).to_contain_text(MARKUP)
    assert host.texts() == []
    board.confirm("Restore")

    board.expect_toast("Restored 1 memory")
    assert host.texts() == [MARKUP] and not board.page.evaluate("window.injected")
