"""The settings as a newcomer meets them, on a phone, in the real host."""

import json

from playwright.sync_api import expect

from helpers.core.settings import MASK
from helpers.report.catalog import GOALS
from tests.harness.installation import REPOSITORY
from tests.services.fault_proxy import FaultProxy
from tests.services.rig import prefixed

KEY = "saved-key-51c0de"
RELEASED = REPOSITORY / "tests/fixtures/1.0.0/usr/plugins/memory_hardening/config.json"


def file_of(host, project):
    return host.usr / f"projects/{project}/.a0proj/plugins/memory_hardening/config.json"


def in_force(host, project):
    def read(project):
        from usr.plugins.memory_hardening.helpers.host import entry

        return entry.plugin().scopes._cache.get((project, "agent0")).public()

    assert host.chat(project=project).say("Hello.").clean
    return host.call(read, project)


def test_settings_on_a_phone(real_host, visit):
    with FaultProxy() as saved, FaultProxy() as typed:
        for server in (saved, typed):
            server.answer("/version", {"api_version": "1.1.0"})
            server.answer("/banks", {"banks": [], "total": 0})
            real_host.allow_port(server.port)
        host = real_host.start(
            settings={"hindsight_base_url": saved.url, "hindsight_api_key": KEY},
            memory={"memory_memorize_enabled": False},
        )
        for project in ("shop", "old"):
            host.ensure_project(project)
        host.write(
            file_of(host, "old"), json.dumps(json.loads(RELEASED.read_text()) | {"observe_only": True})
        )
        board = visit(host, width=390, height=800)
        in_view = board.root.locator("article :is(.field, header .toggle):visible")
        expect(in_view).to_have_count(sum(map(len, GOALS.values())))

        a_project_holds_one_key_and_follows_the_rest(host, board)
        a_full_copy_stands_alone_until_it_is_thinned(host, board)
        errors_are_in_view_and_cancel_asks(board)
        the_test_uses_what_is_typed(board, saved, typed)
        a_projects_key_goes_to_its_secrets(host, board)
        a_new_address_asks_for_the_keys_that_would_follow(board, typed)


def a_project_holds_one_key_and_follows_the_rest(host, board):
    board.choose_project("shop")
    board.field("recall_deadline_sec").fill("44")
    expect(board.field("recall_deadline_sec-override")).to_contain_text("Use the inherited value (5)")
    board.field("recall_budget_chars").fill("900")
    board.field("recall_budget_chars-override").get_by_role("button").click()
    expect(board.field("recall_budget_chars")).to_have_value("1800")
    board.close("Save")

    board.open()
    board.field("recall_budget_chars").fill("2500")
    board.close("Save")

    assert json.loads(file_of(host, "shop").read_text()) == {"recall_deadline_sec": 44}
    assert in_force(host, "shop").items() >= {"recall_deadline_sec": 44, "recall_budget_chars": 2500}.items()


def a_full_copy_stands_alone_until_it_is_thinned(host, board):
    assert in_force(host, "old")["recall_budget_chars"] == 1800, "a key that 1.0.0 did not have"
    board.open().choose_project("old")

    board.press("Keep only what differs")
    for key in ("recall_budget_chars", "hindsight_api_key"):
        board.field(f"{key}-override").get_by_role("button").click()
    board.close("Save")

    assert json.loads(file_of(host, "old").read_text()).keys() == {"observe_only", "hindsight_base_url"}


def errors_are_in_view_and_cancel_asks(board):
    board.open()
    search = board.root.get_by_label("Find a feature")
    search.fill("recall types")
    board.field("hindsight_recall_types").fill("world, opinion")
    board.footer("Save").click()

    expect(board.root.locator(".mh-refusal")).to_be_in_viewport(ratio=0.9)
    expect(board.field("hindsight_recall_types-error")).to_be_in_viewport(ratio=0.9)
    expect(board.field("hindsight_recall_types-error")).to_contain_text("world, experience, observation")
    board.page.keyboard.press("Escape")
    board.confirm("Keep editing")
    expect(board.field("hindsight_recall_types")).to_have_value("world, opinion")
    board.footer("Cancel").click()
    board.confirm("Discard")
    expect(board.root).to_have_count(0)


def the_test_uses_what_is_typed(board, saved, typed):
    def key_sent_by(button, server):
        before = len(server.requests)
        board.press(button)
        expect(outcome).to_contain_text(f"answers at {server.url}")
        assert len(server.requests) > before
        return server.requests[-1].headers.get("authorization")

    board.open()
    outcome = board.card("hindsight").locator(".mh-outcome")
    assert key_sent_by("Test the connection", saved) == f"Bearer {KEY}"

    board.field("hindsight_base_url").fill("htp://x")
    expect(outcome).to_be_hidden()
    expect(board.field("hindsight_base_url-error")).to_be_visible()
    board.press("Test the connection")
    expect(outcome).to_contain_text("It starts with htp://")
    expect(outcome).to_be_in_viewport(ratio=0.9)

    board.field("hindsight_base_url").fill(typed.url)
    expect(board.field("hindsight_base_url-error")).to_be_hidden()
    assert key_sent_by("Test the connection", typed) is None
    board.footer("Save").click()
    expect(board.dialog).to_contain_text(f"the saved API key goes to {typed.url}")
    board.confirm("Cancel")
    assert not [request for request in typed.requests if "authorization" in request.headers]
    board.press("Test with the saved key")
    expect(outcome).not_to_contain_text("was not sent")
    assert typed.requests[-1].headers["authorization"] == f"Bearer {KEY}"

    board.field("hindsight_api_key").fill("typed-key")
    expect(outcome).to_be_hidden()
    assert key_sent_by("Test the connection", typed) == "Bearer typed-key"
    board.page.once("dialog", lambda question: question.accept())
    board.choose_project("shop")
    expect(outcome).to_be_hidden()


def a_projects_key_goes_to_its_secrets(host, board):
    key, project = "typed-4f9a1c77e2", host.usr / "projects/shop/.a0proj"
    host.write(project / "secrets.env", "# Ours\nOTHER=kept-as-it-is")
    host.configure(prefixed(local_variables={"PROVIDER": "openai"}, base_url="http://ada:kiln@127.0.0.1:1"))
    board.close()
    board.open().choose_project("shop")
    expect(board.field("ledger_enabled")).to_be_disabled()
    expect(board.field("hindsight_base_url")).to_have_value(f"http://{MASK}@127.0.0.1:1")
    board.field("hindsight_api_key").fill(key)
    sent = []
    board.page.on("request", lambda request: sent.append(request.post_data or ""))
    board.close("Save")

    assert sum("store_secret" in body for body in sent) == 1, "a locked card's variables stay out"
    lines = ["# Ours", "OTHER=kept-as-it-is", f"HINDSIGHT_API_KEY='{key}'"]
    assert (project / "secrets.env").read_text().splitlines() == lines
    assert key not in (project / "plugins/memory_hardening/config.json").read_text()
    catalog = host.post("dashboard", {"action": "catalog", "project": "shop"})
    assert catalog.json()["secrets"]["hindsight_api_key"] == "project"
    assert key not in catalog.text


def a_new_address_asks_for_the_keys_that_would_follow(board, server):
    board.open()
    board.field("hindsight_base_url").fill(server.url)
    board.field("hindsight_api_key").fill("the-new-servers-key")
    board.footer("Save").click()
    expect(board.dialog).to_contain_text("project shop")
    expect(board.dialog).not_to_contain_text("project old")
    board.confirm("Cancel")
