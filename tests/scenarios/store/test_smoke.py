from tests.harness import tool


def test_smoke(host):
    host.start(plugin="off")
    host.seed("The staging database lives in Oslo.")
    host.toggle(True)
    host.seed("The cat is called Miso.")
    t = host.chat().say("Where does the staging database live?", tool("memory_save", text="Tea is green."))
    assert t.clean and "Oslo" in t.prompt
    print(host.post("stores", {"action": "history"}).json())
    s = host.stats()
    print({k: s[k] for k in ("stores", "ledger", "status", "patches", "faiss_health")}, s["telemetry"])
    host.toggle(False)
    host.restart()
    assert len(host.texts()) == 3
    print(host.console()[-1500:])
