from playwright.sync_api import expect

from tests.scenarios.guards.support import PATIENT
from tests.scenarios.patches.support import start, use
from tests.scenarios.pins.test_pins import NUTS, prompt

KILN, MARKUP = "The kiln fires on Fridays.", "<img src=x onerror=window.injected=1>"


def test_pins_are_made_widened_undone_and_refused(host, visit):
    start(host, settings=PATIENT | {"pins_budget_chars": 100})
    host.seed(NUTS, KILN)
    use(host, "memory_manage", action="pin", text=MARKUP)
    board = visit(host)
    board.tab("Memories")
    board.press("Pins")
    pins, suggested = (
        board.root.get_by_role("list", name=name, exact=True) for name in ("Pins", "Suggested")
    )
    words = board.root.get_by_label("A fact to pin")

    expect(pins).to_contain_text(MARKUP)
    expect(pins.get_by_text("pinned by the agent")).to_be_visible()
    board.press("Undo", pins)
    expect(board.root.get_by_text("Nothing is pinned")).to_be_visible()

    expect(suggested).to_contain_text("health")
    board.press("Pin", suggested)
    board.press("Use in all projects", pins)
    expect(pins.get_by_text("all projects", exact=True)).to_be_visible()
    assert NUTS in prompt(host, "home")

    board.press("Browse")
    board.press("Pin", board.root.get_by_role("listitem").filter(has_text=KILN))
    board.press("Pins")
    expect(pins).to_contain_text(KILN)
    words.fill("x" * 50)
    board.press("Pin this text")
    board.expect_toast("pins already take 58 of the 100")
    expect(words).to_have_value("x" * 50)

    board.press("Unpin", pins)
    expect(pins).not_to_contain_text(NUTS)
    assert NUTS not in prompt(host)
    assert host.texts() == sorted([NUTS, KILN])
    assert not board.page.evaluate("window.injected")
