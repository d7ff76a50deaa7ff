from playwright.sync_api import expect

from tests.scenarios.guards.support import FACT, QUESTION, ask, start

PLANTS = "The office plants <img src=x onerror=window.injected=1> need water on Fridays."


def test_a_miss_is_explained_and_the_page_fits_a_phone(host, visit):
    start(host)
    host.seed(PLANTS)
    ask(host)
    board = visit(host, width=390)
    board.tab("Last recalls")
    recalls = board.root.get_by_role("list", name="Last recalls")
    explanation = board.root.get_by_role("region", name="Explanation")

    recalls.get_by_text("Query and nearest misses (1)").click()
    expect(recalls).to_contain_text(f"Query: {QUESTION}")
    board.press("Why not?", recalls)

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
    assert not board.page.evaluate("window.injected")

    board.tab("Last recalls")
    board.press("Pin it")
    expect(explanation.get_by_role("status")).to_contain_text("It is pinned")
    assert FACT in host.chat().say("Good morning!").prompt


def test_the_rerankers_card_says_why_it_was_not_installed(standin_host, visit):
    board = visit(standin_host.start())

    board.press("Install (92 MB)", board.card("reranker"))

    expect(board.card("reranker")).to_contain_text("This Python has no huggingface_hub")
