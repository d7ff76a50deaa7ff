import pytest
from playwright.sync_api import expect

from tests.scenarios.guards.support import PATIENT
from tests.scenarios.patches.support import start
from tests.scenarios.patches.test_remembering import MEMORIZING, OSLO, PARIS, replacing, tell

TEMPORARY = "User has a temporary visa <img src=x onerror=window.injected=1>"


def test_a_dropped_line_is_kept_and_a_pins_correction_is_taken(real_host, visit):
    host = start(real_host, settings=PATIENT, memory=MEMORIZING)
    if not (host.root / "plugins/_memory/helpers/memory_quality.py").exists():
        pytest.skip("This Agent Zero has no quality filter.")
    host.post("pins", {"action": "pin", "text": OSLO})
    host.provider.reply("consolidation", replacing(PARIS))
    tell(host, "We moved it to Paris.", [PARIS, TEMPORARY])
    board = visit(host)
    board.tab("Memories")

    board.press("Dropped")
    dropped = board.root.get_by_role("list", name="Dropped", exact=True)
    expect(dropped).to_contain_text(TEMPORARY)
    expect(dropped).to_contain_text("something temporary")
    board.press("Keep it", dropped)
    expect(board.root.get_by_text("Nothing was dropped.")).to_be_visible()

    board.press("Pins")
    pins = board.root.get_by_role("list", name="Pins", exact=True)
    expect(pins).to_contain_text(f"A later chat said: {PARIS}")
    board.press("Pin that instead", pins)
    expect(pins).not_to_contain_text(OSLO)
    assert host.texts() == [PARIS, TEMPORARY]
    assert not board.page.evaluate("window.injected")
