from tests.scenarios.patches.support import start, switch_on, use

VAULT = "correct-horse-battery"
TOKEN = "ghp_" + "Zq4Xv9Lm2Rt7Bn5Kp8Wc3Hd6Jf1Gs0YaEuIo"


def files_holding(host, secret):
    places = (host.store_dir(), host.root / "tmp" / "memory")
    files = (path for place in places for path in place.rglob("*") if path.is_file())
    return [path.name for path in files if secret.encode() in path.read_bytes()]


def test_secrets_stay_out_and_those_already_stored_are_found_and_cleaned(real_host):
    host = real_host
    host.write("usr/secrets.env", f"VAULT={VAULT}\n")
    start(host, "secret_masking")
    use(host, "memory_save", text="The old vault opens with §§secret(VAULT).")
    [deleted] = host.seed(f"A deleted note held {TOKEN}.")
    use(host, "memory_delete", ids=deleted)
    assert host.texts() == [f"The old vault opens with {VAULT}."]

    switch_on(host, "secret_masking")
    host.provider.forget_requests()
    use(host, "memory_save", text=f"New vault: §§secret(VAULT), token {TOKEN}", hint="it is §§secret(VAULT)")
    use(host, "memory_load", query="vault §§secret(VAULT)")
    [new] = [memory for memory in host.memories() if memory["text"].startswith("New")]
    assert (new["text"], new["hint"]) == (
        "New vault: §§secret(VAULT), token [redacted]",
        "it is §§secret(VAULT)",
    )
    assert not any(VAULT in sent.text or TOKEN in sent.text for sent in host.provider.requests("embedding"))

    scan = host.post("secret_scan", {"action": "scan"})
    assert VAULT not in scan.text and TOKEN not in scan.text
    assert sorted(found["live"] for found in scan.json()["stores"]["default"]["found"]) == [False, True]
    assert files_holding(host, VAULT) and files_holding(host, TOKEN)

    assert host.post("secret_scan", {"action": "clean", "store": "default"}).json()["ok"]
    assert "The old vault opens with §§secret(VAULT)." in host.texts() and len(host.texts()) == 2
    assert files_holding(host, VAULT) == files_holding(host, TOKEN) == []
    assert host.post("secret_scan", {"action": "scan"}).json()["stores"]["default"]["found"] == []
    assert not host.post("secret_scan", {"action": "scan", "store": "../outside"}).json()["ok"]
