from playwright.sync_api import expect

from tests.scenarios.browsing.test_browsing import DUBLIN, KILN, OSLO
from tests.scenarios.guards.support import PATIENT
from tests.scenarios.patches.support import start

MARKUP = "<img src=x onerror=window.injected=1>"


def test_memories_are_paged_edited_moved_deleted_and_reviewed_on_a_phone(host, visit):
    start(host, settings=PATIENT)
    host.ensure_project("home")
    host.seed(KILN, OSLO, *(f"Ticket OPS-{number} is closed." for number in range(4000, 4020)))
    host.seed(DUBLIN, area="fragments")
    board = visit(host, width=390)
    board.tab("Memories")
    rows = board.root.get_by_role("list", name="Memories", exact=True).get_by_role("listitem")
    last = board.root.get_by_role("status", name="Last change")

    expect(rows).to_have_count(20)
    board.press("Next")
    expect(board.root.get_by_text("21–23 of 23")).to_be_visible()
    board.root.get_by_label("Words or an id").fill("kiln")
    board.press("Search")
    expect(rows).to_have_count(1)

    board.press("Edit", rows)
    rows.get_by_label("Text").fill(f"{KILN} {MARKUP}")
    board.press("Save the text")
    expect(rows).to_contain_text(MARKUP)
    assert board.root.evaluate("(root) => root.scrollWidth <= root.clientWidth")
    board.press("Delete", rows)
    expect(rows).to_have_count(0)
    board.press("Undo", last)
    board.press("Move", rows)
    board.press("Move it")
    expect(last).to_contain_text("Moved to projects/home.")
    store = board.root.get_by_role("combobox", name="Store")
    store.select_option("projects/home")
    expect(rows).to_contain_text("moved here from default")
    store.select_option("default")

    board.press("Review")
    board.press("Review this store")
    proposals = board.root.get_by_role("list", name="Proposals")
    expect(proposals.get_by_text("likely contradiction")).to_have_count(1)
    board.press("Keep both")
    expect(board.root.get_by_text("Nothing to decide.")).to_be_visible()
    board.press("Undo", last)
    board.press("Keep only this", proposals)
    expect(last).to_contain_text("Kept one")

    assert {OSLO, DUBLIN, KILN} & set(host.texts()) == {DUBLIN}
    assert host.texts("home") == [f"{KILN} {MARKUP}"]
    assert not board.page.evaluate("window.injected")
