"""The page in Chromium. A page load is the costly part, so each test does several things in one visit."""

import json

from playwright.sync_api import expect

from helpers.core.features import FEATURES, SETTINGS
from tests.harness import eventually
from tests.scenarios.guards.support import PATIENT
from tests.scenarios.store import inside

FACT = "The staging database lives in Oslo."
QUESTION = "Where does the staging database live?"
PASSWORD = "kiln-77-door"
MARKUP = "<img src=x onerror=window.injected=1>"


def saved(host, **scope):
    return json.loads(host.config_path(**scope).read_text())


def test_a_store_is_mended_and_settings_are_saved(standin_host, visit):
    host = standin_host
    settings = {"auto_recover_enabled": False, "agent_notice_enabled": "false", "of_another_version": 1}
    host.start(settings=PATIENT | settings | {"hindsight_base_url": f"http://ada:{PASSWORD}@127.0.0.1:1"})
    host.seed(FACT)
    eventually(lambda: FACT.encode() in (host.store_dir() / "index.pkl").read_bytes())
    host.kill()
    (host.store_dir() / "index.faiss").write_bytes(b"torn")
    board = visit(host.boot(), width=375)

    mend_the_broken_store(host, board)
    save_a_switch_but_no_invalid_value(host, board)
    every_setting_is_reachable_and_fits_a_phone(board.open())


def mend_the_broken_store(host, board):
    expect(board.verdict).to_have_text("Needs attention")
    expect(board.problems.filter(has_text="Repair")).to_contain_text("index.faiss")

    board.press("Repair", board.problems)

    board.expect_toast("The store default is sound")
    expect(board.verdict).to_have_text("Healthy")
    expect(
        board.root.get_by_role("list", name="Recent news").get_by_text("Memory was repaired")
    ).to_be_visible()
    prompt = host.chat().say(QUESTION).prompt
    assert FACT in prompt
    assert "from an earlier chat" in prompt
    board.tab("Last recalls")
    expect(board.root.get_by_role("list", name="Last recalls")).to_contain_text(FACT)
    expect(board.root.locator(".mh-score").first).to_contain_text("0.")
    expect(board.root.locator(".mh-chart")).to_contain_text("1 found")


def save_a_switch_but_no_invalid_value(host, board):
    board.tab("Features")
    board.show_advanced()
    expect(board.field("agent_notice_enabled")).not_to_be_checked()
    board.field("background_marker_enabled").press("Space")
    board.field("recall_deadline_sec").fill("soon")
    board.footer("Save").click()
    expect(board.page.locator(".plugin-settings-error")).to_contain_text("Nothing was saved")
    expect(board.card("recall_wait_guard")).to_contain_text("Must be a number from 0.05 to 3,600.")
    assert "background_marker_enabled" not in saved(host)
    board.field("recall_deadline_sec").fill("77.5")
    board.close("Save")

    prompt = host.chat().say(QUESTION).prompt
    assert FACT in prompt
    assert "from an earlier chat" not in prompt
    assert (saved(host)["recall_deadline_sec"], saved(host)["of_another_version"]) == (77.5, 1)
    assert PASSWORD in saved(host)["hindsight_base_url"]


def every_setting_is_reachable_and_fits_a_phone(board):
    board.press("Install (92 MB)", board.card("reranker"))
    expect(board.card("reranker")).to_contain_text("This Python has no huggingface_hub")
    board.show_advanced()
    expect(board.root.locator("article")).to_have_count(len(FEATURES))

    board.root.locator("article [aria-expanded]").evaluate_all("all => all.forEach(one => one.click())")

    inputs = board.root.locator("article :is(input, select, textarea)[id]")
    expect(inputs).to_have_count(len(SETTINGS))
    assert set(inputs.evaluate_all("all => all.map(one => one.id)")) == {f"mh-{key}" for key in SETTINGS}
    assert board.root.evaluate("root => root.scrollWidth <= root.clientWidth")
    board.root.get_by_label("Find a feature").fill("file_log_level")
    expect(board.root.locator("article:visible")).to_have_count(1)


def test_history_is_text_and_every_change_asks_first(standin_host, visit, tmp_path):
    host = standin_host.start()
    host.seed(FACT)
    host.seed(MARKUP)
    board = visit(host)
    board.tab("Stores")
    board.press("Manage default")
    history = board.root.get_by_role("list", name="History")
    expect(history).to_contain_text(MARKUP)
    exported = board.download("Export")
    assert [json.loads(line)["text"] for line in exported.splitlines()] == [FACT, MARKUP]

    board.press("Undo")
    expect(board.dialog).to_contain_text(MARKUP)
    board.page.keyboard.press("Escape")
    expect(board.dialog).to_be_hidden()
    assert MARKUP in host.texts()
    board.press("Restore to here")
    board.confirm("Restore")
    board.expect_toast("removed 1")
    assert host.texts() == [FACT]

    def choose(text, name="memories.jsonl"):
        (tmp_path / name).write_text(text)
        board.root.locator("input[type=file]").set_input_files(tmp_path / name)

    choose(exported + "{broken\n")
    board.expect_toast("Line 3")
    choose(
        json.dumps({"id": "<b>bold</b>", "text": FACT})
        + "\n"
        + json.dumps({"id": "<b>bold</b>", "text": "Other."})
    )
    board.expect_toast("<b>bold</b>")
    choose("Text;Date\nOwns a kiln.;03/04/2026\n", "facts.csv")
    expect(board.dialog).to_contain_text("Line 2 has the date 03/04/2026")
    board.confirm("Continue")
    expect(board.dialog.locator("section p:visible")).to_have_text(["Owns a kiln."])
    board.confirm("Cancel")
    choose(exported)
    expect(board.dialog).to_contain_text("New: 1 memory. Already here: 1.")
    expect(board.dialog.locator("section p:visible")).to_have_text([MARKUP])
    assert host.texts() == [FACT]
    board.confirm("Import")
    board.expect_toast("Imported 1 memory")
    assert MARKUP in host.texts()

    board.press("Purge", history.locator(".mh-memory", has_text=MARKUP))
    expect(board.dialog.locator("section", has_text="In use now")).to_contain_text(MARKUP)
    board.confirm("Purge")
    expect(history).not_to_contain_text(MARKUP)
    assert host.texts() == [FACT]

    key = json.loads(exported.splitlines()[0])["id"]
    edited = {"file": json.dumps({"id": key, "text": "It moved to Bergen."}).encode()}
    host.post("import_memories", files=edited, data={"store": "default", "replace": "true"})
    board.root.get_by_label("Purge by id").fill(f"{key}, <b>bold</b>")
    board.press("Purge these ids")
    expect(board.dialog.locator("section p:visible")).to_have_text(
        ["It moved to Bergen.", FACT, "<b>bold</b>"]
    )
    board.confirm("Cancel")
    assert host.texts() == ["It moved to Bergen."]
    board.press("Scan for secrets")
    expect(board.dialog).to_contain_text("No secret found")
    board.confirm("Close")
    host.seed("The vault opens with correct-horse.", "The shed opens with correct-horse.")
    host.write("usr/secrets.env", "VAULT=correct-horse\n")
    board.press("Scan for secrets")
    board.dialog.get_by_role("checkbox", name="The shed").uncheck()
    board.confirm("Mask them")
    expect(board.dialog).to_contain_text("holds it among other text")  # The one that was left out.
    board.confirm("Close")
    assert host.texts()[1:] == ["The shed opens with correct-horse.", "The vault opens with §§secret(VAULT)."]
    a_snapshot_is_taken_previewed_and_restored(host, board)
    assert board.page.evaluate("window.injected") is None


def a_snapshot_is_taken_previewed_and_restored(host, board):
    [key] = host.seed(MARKUP)
    texts = host.texts()
    board.tab("Features")
    card = board.card("backup")
    board.press("Back up now", card)
    expect(card).to_contain_text("Memories in it: 4")
    host.call(inside.delete, key)

    board.press("Show the snapshots", card)
    expect(card.get_by_text("would be lost with it")).to_be_visible()
    card.get_by_label("Stores to restore").first.select_option("default")
    board.press("Preview", card)
    expect(board.dialog).to_contain_text(MARKUP)
    assert MARKUP not in host.texts()
    board.confirm("Restore")

    board.expect_toast("Restored 1 memory")
    assert host.texts() == texts


def test_the_page_in_trouble(standin_host, visit):
    host = standin_host.start(settings=PATIENT)
    host.seed(FACT)
    board = visit(host)

    a_hold_and_a_drill_act_and_end(host, board)
    a_list_that_fails_to_load_says_so_in_a_toast(board)
    it_polls_only_while_open_and_visible_and_says_when_the_host_is_gone(host, board)


def a_hold_and_a_drill_act_and_end(host, board):
    def recall_reaches_the_embedder():
        host.provider.forget_requests()
        assert host.chat().say(QUESTION).clean
        return bool(host.provider.requests("embedding"))

    board.root.get_by_role("tab", name="Features").press("ArrowLeft")
    board.press("Hold open")
    board.confirm("Hold open")
    expect(board.verdict).to_have_text("Degraded")
    assert not recall_reaches_the_embedder()
    board.press("Reset the breaker")
    expect(board.verdict).to_have_text("Healthy")

    board.press("Start the drill")
    expect(board.problems).to_contain_text("A fault drill is running")
    assert not recall_reaches_the_embedder()
    assert json.loads(board.download("Download diagnostics"))["drill"]["fault"] == "failing"
    board.tab("Last recalls")
    expect(board.root.get_by_role("list", name="Last recalls")).to_contain_text("the fault drill made")
    board.press("End the drill")
    expect(board.verdict).to_have_text("Healthy")
    assert recall_reaches_the_embedder()


def a_list_that_fails_to_load_says_so_in_a_toast(board):
    refused = {"history", "catalog", "list"}

    def answer(route):
        if route.request.post_data_json.get("action") in refused:
            route.fulfill(json={"ok": False, "error": "<b>Busy.</b>"})
        else:
            route.fallback()

    board.close()
    board.page.route("**/api/plugins/memory_hardening/*", answer)
    board.page.locator("#memory-hardening-entry").dispatch_event("click")
    board.expect_toast("The features could not be loaded: <b>Busy.</b>")
    refused.remove("catalog")
    board.press("Load the features again")
    expect(board.card("master")).to_be_visible()

    for _ in range(2):
        board.page.evaluate("Alpine.store('mhOutbox').load()")
    expect(board.toasts.filter(has_text="The outbox could not be loaded")).to_have_count(1)

    board.tab("Stores")
    board.press("Manage default")
    board.expect_toast("The history could not be loaded")
    expect(board.root).not_to_contain_text("Busy.")
    refused.clear()
    board.press("Load the history again")
    expect(board.root.get_by_role("list", name="History")).to_contain_text(FACT)


def it_polls_only_while_open_and_visible_and_says_when_the_host_is_gone(host, board):
    page = board.page
    board.close()
    page.clock.install()
    board.open()
    page.evaluate("""() => {
        const fetched = fetch;
        // An answer may be followed by further loads, which are no polls.
        window.fetch = (url, options) => {
            window.asked += String(options?.body).includes('"overview"');
            return fetched(url, options);
        };
    }""")

    def polls():
        page.wait_for_function("() => !Alpine.store('mhPage').waiting")
        page.evaluate("window.asked = 0")
        page.clock.run_for(10_000)
        return page.evaluate("window.asked")

    assert polls()
    page.evaluate("Object.defineProperty(document, 'hidden', { value: true, configurable: true })")
    assert not polls()
    page.evaluate("delete document.hidden")
    host.kill()
    board.press("Refresh")
    expect(board.verdict).to_have_text("Status unknown")
    board.close()
    assert not polls()
