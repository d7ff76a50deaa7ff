from tests.harness import eventually, tool
from tests.scenarios.store import inside

OSLO, MISO, TEA = "The staging database lives in Oslo.", "The cat is called Miso.", "Green tea at nine."


def ask(host, action, **fields):
    answer = host.post("stores", {"action": action, **fields}).json()
    assert answer["ok"], answer
    return answer


def test_history_undo_restore_and_purge(host):
    host.start()
    (oslo,) = host.seed(OSLO)
    chat = host.chat()
    chat.say("Remember.", tool("memory_save", text=MISO), tool("memory_save", text=TEA))
    tea, miso, first, _ = ask(host, "history")["changes"]
    assert (miso["cause"], miso["chat"], miso["added"][0]["text"]) == ("tool", chat.id, MISO)

    ask(host, "undo", change=tea["id"])
    assert host.texts() == [MISO, OSLO]
    undone = ask(host, "undo_chat", chat=chat.id)
    assert host.texts() == [OSLO]
    assert ask(host, "restore", time=tea["at"], preview=True)["restored_count"] == 2
    ask(host, "undo", change=undone["change"])
    assert host.call(inside.search, MISO) == [MISO]
    ask(host, "restore", time=first["at"])
    assert host.texts() == [OSLO]

    purged = ask(host, "purge", ids=[oslo, "other"])
    assert (purged["purged"], purged["unknown"], purged["copies"]) == ([oslo], ["other"], [])
    assert not [
        path for path in host.store_dir().rglob("*") if path.is_file() and b"Oslo" in path.read_bytes()
    ]


def test_a_wipe_while_the_plugin_was_off_is_offered_back(host):
    host.start()
    host.seed(OSLO, MISO)
    host.toggle(False)
    (host.store_dir() / "index.faiss").unlink()
    host.restart().seed(TEA)
    assert host.texts() == [TEA]

    host.toggle(True)
    eventually(lambda: any("2 memories vanished" in note["message"] for note in host.notifications()))
    ask(host, "mass_loss", restore=True)

    assert host.texts() == [TEA, MISO, OSLO]
    assert not host.stats()["status"]["problems"]


def test_the_notice_of_a_loss_stays_until_it_is_dismissed(standin_host):
    host = standin_host.start(False)
    host.seed(OSLO)
    host.kill()
    (host.store_dir() / "index.pkl").write_bytes(b"")
    assert host.start().texts() == []
    assert "store_lost" in [problem["kind"] for problem in host.stats()["status"]["problems"]]

    ask(host, "dismiss_loss")

    assert "store_lost" not in [problem["kind"] for problem in host.stats()["status"]["problems"]]


def test_the_hosts_dashboard_lists_edits_and_deletes(real_host):
    host = real_host.start()
    _, miso = host.seed(OSLO, MISO)

    def dashboard(action, **fields):
        return host.post("/api/plugins/_memory/memory_dashboard", {"action": action, **fields}).json()

    assert dashboard("search")["total_db_count"] == 2
    (found,) = dashboard("search", search=OSLO, threshold=0.9)["memories"]
    edited = dashboard(
        "update", memory_subdir="default", original=found, edited=found | {"content_full": TEA}
    )
    assert edited["memory"]["content_full"] == TEA and dashboard("delete", memory_id=miso)["success"]

    assert host.call(inside.search, TEA) == host.texts() == [TEA]
    assert [change["cause"] for change in ask(host, "history", limit=2)["changes"]] == ["dashboard"] * 2


def test_the_route_needs_a_login_and_refuses_bad_requests_plainly(host):
    host.start(login=("user", "secret"))
    host.seed(OSLO)
    (host.usr / "elsewhere").mkdir()
    undo = {"action": "undo", "change": 2}

    assert host.client().post("stores", undo).status_code in (302, 401, 403)
    assert host.client(login=True).post("stores", undo).status_code == 403
    assert host.post("stores", {"action": "history"}).is_success and host.get("stores").status_code == 405
    for request, says in [
        (undo | {"store": "../elsewhere"}, "no memory store named"),
        (undo | {"store": str(host.usr / "elsewhere")}, "no memory store named"),
        (undo | {"store": "projects/../elsewhere"}, "no memory store named"),
        (undo | {"preveiw": True}, "preveiw"),
        (undo | {"change": 10**30}, "change"),
        (undo | {"change": 99}, "cannot be undone"),
        ({"action": "restore", "time": "2026-01-02 10:00"}, "timezone"),
        ({"action": "restore", "time": 0}, "starts at"),
        ({"action": "purge", "ids": "abc"}, "ids"),
        ({"action": "mass_loss", "restore": True}, "no mass loss"),
        ({"action": "dance"}, "undo_chat"),
        ([], "request"),
    ]:
        answer = host.post("stores", request).json()
        assert not answer["ok"] and says in answer["error"], (request, answer)

    assert host.texts() == [OSLO] and not list((host.usr / "elsewhere").iterdir())
