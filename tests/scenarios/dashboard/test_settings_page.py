"""What the host's settings page is shown of keys and passwords, and what becomes of them on Save."""

import json

from dotenv import dotenv_values

from helpers.core.settings import MASK
from tests.harness import eventually
from tests.services.rig import prefixed

KEY = "in-the-file-93c1d7"
PASSWORD = "kiln/77@door"
VARIABLES = {"PROVIDER": "openai", "LLM_API_KEY": KEY}
SAVED = prefixed(
    api_key=KEY,
    base_url=f"http://ada:{PASSWORD}@127.0.0.1:1",
    local_llm_base_url=f"http://127.0.0.1:2/v1?key={KEY}",
    bank_overrides={"a": {"base_url": f"ada:{PASSWORD}@127.0.0.1:3"}},
    local_variables=VARIABLES,
)
MOVED = prefixed(
    api_key="§§secret(HINDSIGHT_API_KEY_2)",
    local_variables=VARIABLES | {"LLM_API_KEY": "§§secret(HINDSIGHT_LOCAL_VARIABLES_LLM_API_KEY_1)"},
)


def page(host, action, project="", **fields):
    request = {"action": action, "plugin_name": "memory_hardening", "project_name": project, **fields}
    return host.post("/api/plugins", request).json()


def ask(host, action, **fields):
    return host.post("dashboard", {"action": action, **fields}).json()


def in_file(host, **scope):
    return json.loads(host.config_path(**scope).read_text())


def test_no_credential_reaches_the_page_and_saving_loses_none(host):
    host.prepare(settings=SAVED | {"breaker_window_sec": "x"})
    host.write("usr/secrets.env", "HINDSIGHT_API_KEY=another\nHINDSIGHT_API_KEY_1=a-third\n")
    host.boot()
    eventually(lambda: in_file(host).items() >= MOVED.items())

    shown = page(host, "get_config")["data"]

    assert (shown["recall_deadline_sec"], shown["breaker_window_sec"]) == (5, "x")
    assert shown["hindsight_base_url"] == f"http://{MASK}@127.0.0.1:1"
    assert dotenv_values(host.usr / "secrets.env") == {
        "HINDSIGHT_API_KEY": "another",
        "HINDSIGHT_API_KEY_1": "a-third",
        "HINDSIGHT_API_KEY_2": KEY,
        "HINDSIGHT_LOCAL_VARIABLES_LLM_API_KEY_1": KEY,
    }
    answers = json.dumps(
        [shown, host.stats(), *(ask(host, it) for it in ("catalog", "overview", "diagnostics"))]
    )
    assert not [secret for secret in (KEY, "kiln", "door") if secret in answers]

    refuses_only_newly_typed_credentials(host, shown)
    keeps_what_was_masked(host, shown)
    stores_only_the_keys_among_variables(host)
    a_project_keeps_what_differs_and_no_global_credential(host)
    keeps_a_key_that_cannot_be_moved(host)
    host.write(host.config_path(), '\ufeff{"recall_deadline_sec": 7}')
    assert page(host, "get_config")["data"]["recall_deadline_sec"] == 7
    host.write(host.config_path(), "{")
    assert "cannot be read" in page(host, "get_config")["error"]


def refuses_only_newly_typed_credentials(host, shown):
    invalid = ask(host, "validate", settings=shown)["invalid"]
    assert invalid.keys() == {"breaker_window_sec", "hindsight_bank_overrides"}
    assert "cannot set base_url" in invalid["hindsight_bank_overrides"]
    typed = prefixed(base_url=SAVED["hindsight_base_url"], bank_overrides={"a": {"api_key": KEY}})
    invalid = ask(host, "validate", settings=typed)["invalid"]
    assert all("Must not hold a key" in invalid[key] for key in typed)


def keeps_what_was_masked(host, shown):
    def after_saving(**changes):
        page(host, "save_config", settings=shown | prefixed(**changes))
        return {key: json.loads(host.config_path().read_text())[key] for key in SAVED}

    host.toggle(False)
    assert after_saving() == after_saving(api_key=KEY) == SAVED | MOVED
    host.toggle(True)
    moved = after_saving(base_url=f"http://{MASK}@127.0.0.1:4", local_llm_base_url="http://127.0.0.1:2")
    assert moved["hindsight_base_url"] == f"http://ada:{PASSWORD}@127.0.0.1:4"
    assert moved["hindsight_local_llm_base_url"] == "http://127.0.0.1:2"


def stores_only_the_keys_among_variables(host):
    (host.usr / "secrets.env").unlink()
    stored = ask(host, "store_secret", key="hindsight_local_variables", value={"A": "openai", "B_KEY": KEY})

    assert stored["setting"] == {"A": "openai", "B_KEY": "§§secret(HINDSIGHT_LOCAL_VARIABLES_B_KEY)"}
    secrets = host.usr / "secrets.env"
    assert secrets.read_text().split() == [f"HINDSIGHT_LOCAL_VARIABLES_B_KEY='{KEY}'"]
    assert secrets.stat().st_mode & 0o077 == 0


def a_project_keeps_what_differs_and_no_global_credential(host):
    host.chat(project="shop")
    project, linked = host.usr / "projects/shop/.a0proj", host.write("usr/linked.env", "OTHER=kept\n")
    (project / "secrets.env").symlink_to(linked)

    def after_saving(**changes):
        shown = page(host, "get_config", "shop")["data"]
        page(host, "save_config", "shop", settings=shown | changes)
        return json.loads((project / "plugins/memory_hardening/config.json").read_text())

    assert after_saving(recall_deadline_sec=9) == {"recall_deadline_sec": 9}
    host.configure({"recall_deadline_sec": 9, "rate_limiter_burst": 7})
    assert host.call(as_another_plugin_reads_it, "shop")["rate_limiter_burst"] == 7
    assert after_saving(**prefixed(base_url=f"http://{MASK}@127.0.0.1:5", api_key="its-own")) == {
        "recall_deadline_sec": 9,
        "hindsight_base_url": "http://127.0.0.1:5",
        "hindsight_api_key": "§§secret(HINDSIGHT_API_KEY_PROJECT_1)",
    }
    assert linked.read_text().split() == ["OTHER=kept", "HINDSIGHT_API_KEY_PROJECT_1='its-own'"]


def as_another_plugin_reads_it(project):
    from helpers import plugins

    return plugins.get_plugin_config("memory_hardening", project_name=project)


def keeps_a_key_that_cannot_be_moved(host):
    for key in (9317420, 'with"a quote'):
        host.write(host.config_path(), json.dumps({"hindsight_api_key": key}))

        shown = ask(host, "catalog")["own"]
        page(host, "save_config", settings=shown)

        assert (shown["hindsight_api_key"], in_file(host)["hindsight_api_key"]) == (MASK, key)
    assert "could not be moved" in str(host.stats()["status"]["problems"])
