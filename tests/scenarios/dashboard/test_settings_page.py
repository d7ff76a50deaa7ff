"""What the host's settings page is shown of keys and passwords, and what becomes of them on Save."""

import json

from helpers.core.settings import MASK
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


def page(host, action, project="", **fields):
    request = {"action": action, "plugin_name": "memory_hardening", "project_name": project, **fields}
    return host.post("/api/plugins", request).json()


def ask(host, action, **fields):
    return host.post("dashboard", {"action": action, **fields}).json()


def test_no_credential_reaches_the_page_and_saving_loses_none(host):
    host.start(settings=SAVED | {"breaker_window_sec": "x"})

    shown = page(host, "get_config")["data"]

    assert (shown["recall_deadline_sec"], shown["breaker_window_sec"]) == (5, "x")
    assert shown["hindsight_local_variables"] == {"PROVIDER": "openai", "LLM_API_KEY": MASK}
    assert shown["hindsight_base_url"] == f"http://{MASK}@127.0.0.1:1"
    answers = json.dumps(
        [shown, host.stats(), *(ask(host, it) for it in ("catalog", "overview", "diagnostics"))]
    )
    assert not [secret for secret in (KEY, "kiln", "door") if secret in answers]

    refuses_only_newly_typed_credentials(host, shown)
    keeps_what_was_masked(host, shown)
    if host.real:  # The stand-in's secrets cannot be written.
        stores_only_the_keys_among_variables(host)
        copies_no_global_credential_into_a_projects_file(host, shown)
    keeps_a_key_that_is_invalid(host)
    host.write(host.config_path(), "{")
    assert "cannot be read" in page(host, "get_config")["error"]


def refuses_only_newly_typed_credentials(host, shown):
    assert list(ask(host, "validate", settings=shown)["invalid"]) == ["breaker_window_sec"]
    typed = prefixed(base_url=SAVED["hindsight_base_url"], bank_overrides={"a": {"api_key": KEY}})
    assert list(ask(host, "validate", settings=typed)["invalid"]) == list(typed)


def keeps_what_was_masked(host, shown):
    def after_saving(**changes):
        page(host, "save_config", settings=shown | prefixed(**changes))
        return {key: json.loads(host.config_path().read_text())[key] for key in SAVED}

    host.toggle(False)
    assert after_saving() == SAVED
    host.toggle(True)
    moved = after_saving(base_url=f"http://{MASK}@127.0.0.1:4", local_llm_base_url="http://127.0.0.1:2")
    assert moved["hindsight_base_url"] == f"http://ada:{PASSWORD}@127.0.0.1:4"
    assert moved["hindsight_local_llm_base_url"] == "http://127.0.0.1:2"


def stores_only_the_keys_among_variables(host):
    stored = ask(host, "store_secret", key="hindsight_local_variables", value={"A": "openai", "B_KEY": KEY})

    assert stored["setting"] == {"A": "openai", "B_KEY": "§§secret(HINDSIGHT_LOCAL_VARIABLES_B_KEY)"}
    secrets = host.usr / "secrets.env"
    assert secrets.read_text().split() == [f"HINDSIGHT_LOCAL_VARIABLES_B_KEY='{KEY}'"]
    assert secrets.stat().st_mode & 0o077 == 0


def copies_no_global_credential_into_a_projects_file(host, shown):
    host.chat(project="shop")
    project, linked = host.usr / "projects/shop/.a0proj", host.write("usr/linked.env", "OTHER=kept\n")
    (project / "secrets.env").symlink_to(linked)

    page(host, "save_config", "shop", settings=shown)

    saved = (project / "plugins/memory_hardening/config.json").read_text()
    assert json.loads(saved)["hindsight_base_url"] == "http://127.0.0.1:1"
    assert not [secret for secret in (KEY, PASSWORD, MASK) if secret in saved]
    assert linked.read_text().split() == ["OTHER=kept", f"HINDSIGHT_API_KEY='{KEY}'"]


def keeps_a_key_that_is_invalid(host):
    host.write(host.config_path(), json.dumps({"hindsight_api_key": 9317420}))

    shown = page(host, "get_config")["data"]
    page(host, "save_config", settings=shown)

    assert shown["hindsight_api_key"] == MASK
    assert json.loads(host.config_path().read_text())["hindsight_api_key"] == 9317420
