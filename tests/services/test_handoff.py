from contextlib import closing

import pytest

from tests.harness import eventually

from .project_rig import ProjectRig

CONCLUSION = "The importer now skips blank rows; the currency column is still to be done, after lunch."


@pytest.fixture
def rig(project_rig):
    project_rig.configure(handoff_enabled=True)
    return project_rig


def test_the_next_chat_of_the_project_is_told_also_after_a_restart_and_in_an_outage(rig, proxy):
    first = rig.chat()
    assert first.say("Fix the CSV importer") == ""
    first.say("Now handle blank rows " + "and so on " * 100, CONCLUSION)
    first.say("thanks", "You are welcome.")
    rig.restart()
    proxy.cut()

    block = rig.chat().ask("continue")

    items = [line[2:] for line in block.splitlines() if line.startswith("- ")]
    assert "Where it stopped last time (background: re-check" in block
    assert items[0] == "It began with: Fix the CSV importer"
    assert (items[1][:35], len(items[1])) == ("Last request: Now handle blank rows", 220)
    assert items[2:] == [f"Conclusion: {CONCLUSION}"]
    assert rig.outcomes("handoff") == ["no_results", "failed"]
    assert rig.chat("other").ask("continue") == ""
    assert rig.chat(chat_id=first.id).ask("continue") == ""
    assert rig.chat(subagent=True).ask("continue") == ""


def test_an_idle_chat_has_one_redacted_document_that_follows_it(rig, server):
    rig.secrets["DB"] = "pw-4471-unique"
    chat = rig.chat()
    chat.say("Log in with pw-4471-unique " + "x" * 900, "y" * 2000)
    assert [item["state"] for item in rig.items()] == ["draft"]
    rig.restart()

    rig.skip(601)
    (text,) = eventually(lambda: server.texts(rig.bank("shop")))
    project, request, conclusion = text.splitlines()
    assert project.endswith("Project: shop")
    assert request.startswith("Request: Log in with §§secret(DB) x")
    assert (len(request), len(conclusion)) == (len("Request: ") + 400, len("Conclusion: ") + 800)

    rig.drain()
    rig.chat(chat_id=chat.id).say("One more thing to do", CONCLUSION)
    assert rig.items("draft")
    rig.skip(601)
    eventually(lambda: not rig.items())
    (text,) = server.texts(rig.bank("shop"))
    assert text.endswith(f"Request: One more thing to do\nConclusion: {CONCLUSION}")


def test_a_closed_chat_is_retained_at_once_and_reaches_another_instance(rig, server, proxy, tmp_path):
    chat = rig.chat()
    chat.say("Fix the CSV importer", CONCLUSION)
    chat.close()
    eventually(lambda: "stored" in rig.outcomes("retain"))

    with closing(ProjectRig(tmp_path / "second", proxy.url)) as second:
        second.configure(rig.saved)
        assert CONCLUSION in second.chat().ask("continue")

    after_reset = rig.chat(chat_id=chat.id)
    assert CONCLUSION in after_reset.ask("Write the release notes")
    after_reset.close()
    eventually(lambda: len(server.texts(rig.bank("shop"))) == 2)
    assert "That request was not answered" in rig.chat().ask("continue")


def test_a_hung_server_does_not_hold_the_turn(rig, proxy):
    rig.chat().say("Fix the CSV importer", CONCLUSION)
    rig.configure(recall_deadline_ms=50, pages_enabled=True)
    proxy.hang()
    chat = rig.chat()
    chat.own.user_said(chat.workspace, "continue")
    chat.own.start()
    rig.items()  # Work starts in order, so the local copy has been read once this returns.

    assert CONCLUSION in chat.step()
    assert rig.outcomes("project_memory") == ["timeout"]
    assert not rig.outcomes("pages")


def test_a_chat_that_only_says_continue_hands_on_its_own_conclusion(rig):
    rig.chat().say("Fix the CSV importer", "Half done.")
    rig.chat().say("continue", CONCLUSION)

    assert f"Last request: Fix the CSV importer\n- Conclusion: {CONCLUSION}" in rig.chat().ask("continue")


def test_an_old_handoff_that_is_retried_does_not_replace_a_newer_one(rig, server, proxy):
    chat = rig.chat()
    proxy.answer(b"Half done.", {"detail": "refused"}, status=422)
    chat.say("Fix the CSV importer", "Half done.")
    rig.items()
    rig.hurry(lambda: rig.items("parked"), step=601)
    chat.say("Now handle blank rows", CONCLUSION)
    rig.hurry(lambda: "stored" in rig.outcomes("retain"), step=601)
    server.seed(rig.bank("shop"), *(f"Later fact {number}." for number in range(6)))
    proxy.heal()

    rig.act("retry", state="parked")
    rig.drain()

    (text,) = [text for text in server.texts(rig.bank("shop")) if "Conclusion" in text]
    assert text.endswith(CONCLUSION) and not rig.items()
