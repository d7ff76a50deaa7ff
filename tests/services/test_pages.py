"""Knowledge pages, the chat's one reflect, and the tools."""

import pytest

from helpers.core.outcomes import PlainError
from helpers.hindsight.project.pages import STARTING_SET
from tests.harness import eventually

BODY = "## Rounding\nInvoices round half to even.\n## Retries\nRefunds are never retried."


@pytest.fixture
def rig(project_rig):
    project_rig.configure(pages_enabled=True)
    return project_rig


def write_page(proxy, body, timestamp="1"):
    """The test server's model cannot write a page about something, so the proxy supplies the text."""
    page = {"id": "p1", "kind": "page", "name": "Billing", "description": "How?", "timestamp": timestamp}
    proxy.heal()
    proxy.answer("/tree", {"roots": [{"id": "f", "kind": "folder", "name": "F", "children": [page]}]})
    proxy.answer("/pages/p1", {"id": "p1", "body": body})


def test_a_new_project_bank_gets_the_starting_set_once(rig, server):
    assert rig.run_task("page_set_up") == "ok"

    roots = server.ask("GET", rig.bank("shop"), "knowledge-base/tree")["roots"]
    assert {page["name"] for page in roots} == set(STARTING_SET)
    server.ask("DELETE", rig.bank("shop"), f"knowledge-base/nodes/{roots[0]['id']}")
    rig.restart()
    block = rig.chat().ask("ok")
    assert [name for name in STARTING_SET if f"- {name}:" not in block] == [roots[0]["name"]]
    rig.chat("").ask("ok")
    rig.status()
    assert rig.outcomes("page_set_up") == ["ok"]


def test_pages_are_created_listed_and_read_and_a_bank_that_has_some_gets_no_starting_set(rig):
    assert rig.project_tool("pages") == "The bank has no pages."
    rig.tool("retain", "shop", content="Kilns fire at 1240 degrees.", async_mode=False)
    assert "Created" in rig.project_tool("pages", action="create", page="Kilns", query="How hot?")
    assert "exists" in rig.project_tool("pages", action="create", page="Kilns", query="How hot?")

    assert rig.run_task("page_set_up") == "no_results"
    assert "- Kilns: How hot?" in rig.project_tool("pages", action="list")
    assert 'Page "Kilns"' in rig.project_tool("pages", action="read", page="kilns")
    with pytest.raises(PlainError, match="no such page"):
        rig.project_tool("pages", action="read", page="..")
    with pytest.raises(PlainError, match="`action` must be one of"):
        rig.project_tool("pages", action="delete")


def test_sections_are_matched_without_the_server_and_refreshed_every_few_turns(rig, proxy):
    rig.configure(page_refresh_every_turns=3, bank_scope="agent")
    write_page(proxy, BODY)
    chat = rig.chat()
    assert "- Billing: How?" in chat.say("Draw me a lighthouse")
    write_page(proxy, BODY.replace("never", "always"), "2")
    asked = len(proxy.requests)

    second, third = chat.say("May refunds be retried?"), chat.say("Draw me a lighthouse")

    assert '- Page "Billing", Retries: Refunds are never retried.' in second
    assert "Invoices" not in second
    assert "Billing: How?" not in second
    assert (third, len(proxy.requests)) == ("", asked)
    fourth = chat.say("May refunds be retried?")
    assert "always retried" in fourth
    assert "- Billing: How?" in fourth
    assert "half to even" in rig.project_tool("pages", action="search", query="invoice rounding")
    assert len(proxy.seen("/pages/p1")) == 2


def test_a_server_without_pages_is_recorded_and_opens_no_breaker(rig, proxy):
    proxy.answer("/tree", {"detail": "Not Found"}, status=404)

    assert [rig.chat().ask("How do we round invoices?") for _ in range(3)] == [""] * 3

    assert rig.outcomes("pages") == ["skipped_disabled"] * 3
    assert "Nothing in" in rig.tool("recall", "shop", query="invoices")


def test_an_open_breaker_spares_the_server(rig, proxy):
    rig.configure(handoff_enabled=True, retain_enabled=False, bank_scope="agent")
    proxy.cut()
    for _ in range(2):
        with pytest.raises(PlainError):
            rig.tool("recall", query="invoices")
    asked = len(proxy.requests)

    rig.chat().ask("How do we round invoices?")

    assert len(proxy.requests) == asked
    assert rig.outcomes("pages") == rig.outcomes("handoff") == ["skipped_breaker"]


def test_reflect_runs_once_on_the_first_task_arrives_late_and_stays(rig, proxy):
    rig.configure(pages_enabled=False, auto_reflect=True, recall_deadline_ms=50)
    proxy.hang("/reflect")
    chat = rig.chat()
    chat.say("hello")
    assert chat.ask("Rework the invoice rounding") == ""
    eventually(lambda: proxy.seen("/reflect"))
    proxy.heal()

    block = eventually(chat.step)

    assert "first task" in block
    assert chat.say("Now the refund retries") == block
    rig.restart()
    assert rig.chat(chat_id=chat.id, saved=chat.saved).say("And the tax tables") == block
    assert [request.json["query"] for request in proxy.seen("/reflect")] == ["Rework the invoice rounding"]


def test_ingest_stores_a_file_once_however_it_was_saved(rig, server):
    folder = rig.repo().path
    for content in (
        b"Kilns fire hot.\npassword=hunter2x9\n",
        b"\xef\xbb\xbfKilns fire hot.\r\npassword=hunter2x9\r\n",
    ):
        (folder / "notes.md").write_bytes(content)
        assert "Queued notes.md" in rig.project_tool("ingest", path="notes.md", tags="spec")
        rig.drain()

    (document,) = server.documents(rig.bank("shop"))
    assert document["original_text"] == "From notes.md: Kilns fire hot.\npassword=[redacted]"
    assert {"spec", "source:file", "project:shop"} <= set(document["tags"])


def test_ingest_refuses_what_it_should_not_send(rig, tmp_path):
    folder = rig.repo().path
    (tmp_path / "outside.txt").write_text("private")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    files = {".env": b"A=b", "wide.txt": "hi".encode("utf-16"), "big.txt": b"x" * 1_000_001, "none.txt": b" "}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    refusals = {
        "../../outside.txt": "outside the project",
        "link.txt": "outside the project",
        ".env": "secrets",
        ".git/config": "secrets",
        "wide.txt": "not UTF-8",
        "big.txt": "larger than",
        "none.txt": "empty",
        ".": "no such file",
    }

    for path, reason in refusals.items():
        with pytest.raises(PlainError, match=reason):
            rig.project_tool("ingest", path=path)
    assert not rig.items()


def test_status_tells_health_bank_outbox_and_ingestion(rig, proxy):
    said = rig.project_tool("status")
    assert "Hindsight 1.1.0 answers" in said
    assert f"Bank: {rig.bank('shop')}, chosen by the scope project" in said
    assert "Ingestion is complete" in said

    proxy.cut()
    rig.tool("retain", "shop", content="Kilns fire hot.")
    said = rig.project_tool("status")
    assert "cannot reach" in said
    assert "Outbox: 1 queued" in said
    assert "Ingestion is not complete" in said
    with pytest.raises(PlainError, match="for the local server"):
        rig.project_tool("status", action="stop")
