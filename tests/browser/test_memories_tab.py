"""Looking after memories, on a phone. A page load is the costly part, so all of it shares one visit."""

from playwright.sync_api import expect

from tests.harness import real_installation
from tests.scenarios.browsing.test_browsing import DUBLIN, KILN, OSLO
from tests.scenarios.guards.support import FACT, NO_MEMORIZING, PATIENT, QUESTION, ask
from tests.scenarios.patches.support import start, use
from tests.scenarios.patches.test_remembering import MEMORIZING, replacing, tell
from tests.scenarios.pins.test_pins import NUTS, prompt
from tests.scenarios.store import inside

MARKUP = "<img src=x onerror=window.injected=1>"
OLD_FACT, NEW_FACT = (f"The staging database is in {city}." for city in ("Bergen", "Paris"))
TEMPORARY = f"User has a temporary visa {MARKUP}"
PLANTS = f"The office plants {MARKUP} need water on Fridays."


def test_memories_are_looked_after_on_a_phone(lend_host, visit):
    host = lend_host("standin" if real_installation().absence else "real")
    start(host, settings=PATIENT | {"pins_budget_chars": 100})
    board = visit(host, width=390)
    steps = [
        pins_are_made_widened_undone_and_refused,
        a_miss_is_explained,
        memories_are_paged_edited_moved_deleted_and_reviewed,
    ]
    if (host.root / "plugins/_memory/helpers/memory_quality.py").exists():
        steps.insert(0, a_dropped_line_is_kept_and_a_pins_correction_is_taken)

    for step in steps:
        step(host, board)
        assert not board.page.evaluate("window.injected")
        board.tab("Features")
        host.call(inside.delete, *(memory["id"] for memory in host.memories()))


def a_dropped_line_is_kept_and_a_pins_correction_is_taken(host, board):
    host.configure_memory(MEMORIZING)
    host.post("pins", {"action": "pin", "text": OLD_FACT})
    host.provider.reply("consolidation", replacing(NEW_FACT))
    tell(host, "We moved it to Paris.", [NEW_FACT, TEMPORARY])
    host.configure_memory(NO_MEMORIZING)
    board.tab("Memories")

    board.press("Dropped")
    dropped = board.root.get_by_role("list", name="Dropped", exact=True)
    expect(dropped).to_contain_text(TEMPORARY)
    expect(dropped).to_contain_text("something temporary")
    board.press("Keep it", dropped)
    expect(board.root.get_by_text("Nothing was dropped.")).to_be_visible()

    board.press("Pins")
    pins = board.root.get_by_role("list", name="Pins", exact=True)
    expect(pins).to_contain_text(f"A later chat said: {NEW_FACT}")
    board.press("Pin that instead", pins)
    expect(pins).not_to_contain_text(OLD_FACT)
    assert host.texts() == [NEW_FACT, TEMPORARY]


def pins_are_made_widened_undone_and_refused(host, board):
    kiln = "The kiln fires on Fridays."
    host.seed(NUTS, kiln)
    use(host, "memory_manage", action="pin", text=MARKUP)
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
    board.press("Pin", board.root.get_by_role("listitem").filter(has_text=kiln))
    board.press("Pins")
    expect(pins).to_contain_text(kiln)
    words.fill("x" * 50)
    board.press("Pin this text")
    board.expect_toast("pins already take 58 of the 100")
    expect(words).to_have_value("x" * 50)

    board.press("Unpin", pins)
    expect(pins).not_to_contain_text(NUTS)
    assert NUTS not in prompt(host)
    assert host.texts() == sorted([NUTS, kiln])


def a_miss_is_explained(host, board):
    host.seed(FACT, PLANTS)
    ask(host)
    board.tab("Last recalls")
    recall = board.root.get_by_role("list", name="Last recalls").locator("> li", has_text=QUESTION).first
    explanation = board.root.get_by_role("region", name="Explanation")

    recall.get_by_text("Query and nearest misses (1)").click()
    expect(recall).to_contain_text(f"Query: {QUESTION}")
    board.press("Why not?", recall)

    expect(explanation.get_by_role("status")).to_contain_text("Not recalled")
    expect(explanation.get_by_role("status")).to_contain_text(PLANTS)
    expect(explanation.get_by_role("group", name="Injected")).to_contain_text(FACT)
    assert board.root.evaluate("root => root.scrollWidth <= root.clientWidth")

    host.provider.fail("embedding", 401)
    board.root.get_by_label("Question", exact=True).fill("When do the office plants need water?")
    board.root.get_by_label("Memory that you expected").fill("oslo")
    board.press("Explain")

    expect(explanation.get_by_role("status")).to_contain_text(FACT)
    expect(explanation.get_by_role("group", name="Injected")).to_contain_text(PLANTS)
    expect(explanation.get_by_role("group", name="Injected").get_by_text("keyword hit")).to_be_visible()
    board.press("Show the setting")
    expect(board.field("keyword_fallback_floor")).to_be_visible()

    board.tab("Last recalls")
    board.press("Pin it")
    expect(explanation.get_by_role("status")).to_contain_text("It is pinned")
    assert FACT in host.chat().say("Good morning!").prompt
    host.provider.heal()
    assert host.post("dashboard", {"action": "reset", "backend": "memory"}).json()["ok"]


def memories_are_paged_edited_moved_deleted_and_reviewed(host, board):
    host.ensure_project("home")
    host.seed(KILN, OSLO, *(f"Ticket OPS-{number} is closed." for number in range(4000, 4020)))
    host.seed(DUBLIN, area="fragments")
    board.tab("Memories")
    board.press("Browse")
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
