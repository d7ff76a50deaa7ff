import json

from tests.harness import eventually

FILES = {
    "MEMORY.md": "\ufeff# Memory\r\n\r\n## Health\r\n- Allergic to peanuts\r\n- Allergic to peanuts\r\n",
    "facts.csv": "sep=;\nText;Date\nStaging database lives in Oslo.;25.03.2024\n;\n",
    "mem0.json": json.dumps({"results": [{"memory": "Bicycle is a Brompton", "created_at": "2023-07-20"}]}),
    "typed.jsonl": '{"text": "Printer toner is TN-2420.", "metadata": {"id": "toner"}}',
}
ASKED = {
    "Health: allergic to what?": ["peanuts"],
    "Staging database lives where?": ["Oslo", "2024-03-25"],
    "Bicycle is a what?": ["Brompton", "2023-07-20"],
    "Printer toner is which?": ["TN-2420"],
}


def test_what_was_imported_is_recalled_with_its_date_and_knowledge_follows_its_files(real_host):
    host = real_host
    host.start(settings={"recall_deadline_sec": 60})
    host.chat().say("Hello.")

    def upload(name):
        file = {"file": (name, FILES[name].encode())}
        return host.post("import_memories", files=file, data={"store": "default"}).json()["added"]

    assert [*map(upload, [*FILES, *FILES])] == [1] * 4 + [0] * 4
    for question, answers in ASKED.items():
        prompt = host.chat().say(question).prompt
        assert all(answer in prompt for answer in answers), question
    change_knowledge_while_turns_go_on(host)


def test_knowledge_follows_its_files_without_the_ledger(real_host):
    real_host.start(settings={"recall_deadline_sec": 60, "ledger_enabled": False})
    change_knowledge_while_turns_go_on(real_host)


def change_knowledge_while_turns_go_on(host):
    chat, own = host.chat("alpha"), "usr/projects/alpha/.a0proj/knowledge/main"
    host.write(f"{own}/plan.md", "Rocket launch happens in May.")
    host.write(f"{own}/old.md", "Fax number is 555.")
    assert "happens in May" in chat.say("Rocket launch happens when?").prompt

    host.provider.fail("embedding", "hang", when=lambda request: "in June" in request.text)
    host.write(f"{own}/plan.md", "Rocket launch happens in June.")
    host.write("usr/knowledge/new.md", "Canteen opens at noon.")
    (host.root / own / "old.md").unlink()
    eventually(lambda: host.provider.hanging("embedding"))
    assert "Rocket launch happens in" in host.chat("alpha").say("Rocket launch happens when?").prompt
    host.provider.heal()

    eventually(lambda: host.texts("alpha") == ["Canteen opens at noon.", "Rocket launch happens in June."])
    assert "happens in June" in host.chat("alpha").say("Rocket launch happens when?").prompt
