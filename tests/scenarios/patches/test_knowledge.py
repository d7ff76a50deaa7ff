from tests.harness import eventually
from tests.scenarios.patches.support import start, switch_on


def add_knowledge(host, project, **files):
    chat = host.chat(project)
    for name, text in files.items():
        host.write(f"usr/projects/{project}/.a0proj/knowledge/main/{name.replace('_', '.')}", text)
    return chat


def move_to_project(chat_id, project):
    from helpers import projects

    projects.activate_project(chat_id, project)


def test_a_chat_that_changes_project_takes_no_knowledge_along(real_host):
    host = start(real_host, "project_isolation", settings={"recall_deadline_sec": 60})
    chat = add_knowledge(host, "alpha", plan_md="Alpha launches in May.")

    def knowledge_after_moving_to(project):
        add_knowledge(host, project, plan_md="Own plan.")
        host.call(move_to_project, chat.id, project)
        chat.say("Hello.")
        return host.texts(project)

    chat.say("Hello.")
    assert "Alpha launches in May." in knowledge_after_moving_to("beta")
    switch_on(host, "project_isolation")
    assert knowledge_after_moving_to("gamma") == ["Own plan."]


def test_knowledge_is_imported_after_the_dashboard_opened_the_store(real_host):
    host = start(real_host, "knowledge_import", settings={"recall_deadline_sec": 60})

    def recalled_in(project):
        chat = add_knowledge(host, project, plan_md="Rocket launch happens in May.")
        search = {"action": "search", "memory_subdir": f"projects/{project}"}
        assert host.post("/api/plugins/_memory/memory_dashboard", search).json()["success"]
        return "happens in May" in chat.say("Rocket launch happens when?").prompt

    assert not recalled_in("alpha")
    switch_on(host, "knowledge_import")
    assert recalled_in("beta")


def test_an_unreadable_file_is_named_keeps_its_old_text_and_stops_no_other(real_host):
    host = start(real_host, "knowledge_import", settings={"recall_deadline_sec": 60})

    def texts_after_damage(project):
        chat = add_knowledge(host, project, a_json='"First edition."')
        chat.say("Hello.")
        add_knowledge(host, project, b_pdf="not a PDF", c_md="Added later.")
        (host.usr / f"projects/{project}/.a0proj/knowledge/main/a.json").write_bytes(b"\xff\xfe\xfa")
        host.post("/api/plugins/_memory/knowledge_reindex", {"ctxid": chat.id})
        return host.texts(project)

    assert texts_after_damage("alpha") == []
    switch_on(host, "knowledge_import")
    assert texts_after_damage("beta") == ['"First edition."', "Added later."]
    [notice] = eventually(lambda: [sent for sent in host.notifications() if "knowledge" in sent["title"]])
    assert "a.json" in notice["message"] and "b.pdf" in notice["message"] and "c.md" not in notice["message"]
