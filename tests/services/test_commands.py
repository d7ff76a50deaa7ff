"""`doctor` and `migrate` against a real Hindsight server."""

from tests.unit.cli.conftest import a0, stocked  # noqa: F401

from .bank import unique
from .rig import plugin_settings


def test_doctor_tells_a_good_key_from_a_wrong_one(a0, proxy):  # noqa: F811
    a0.configure(**plugin_settings(proxy.url))
    assert "accepts the key" in a0.json("doctor")["findings"][-1]["message"]
    a0.configure(**plugin_settings(proxy.url, api_key="wrong"))
    assert "HTTP 401" in a0.json("doctor", code=1)["findings"][-1]["message"]


def test_migrate_copies_each_memory_once_and_leaves_the_store_alone(stocked, proxy, server):  # noqa: F811
    bank = unique()
    assert "Hindsight is off" in stocked.json("migrate", code=1)["error"]
    stocked.configure(**plugin_settings(proxy.url, bank_scope="explicit", bank_id=bank))
    before = stocked.files()

    assert stocked.json("migrate", "--dry-run")["remaining"] == 2
    assert {request.method for request in proxy.requests} == {"GET"}
    assert stocked.json("migrate")["copied"] == 2
    assert stocked.json("migrate")["already"] == 2

    texts = server.texts(bank)
    assert (len(texts), "Oslo" in str(texts), "tea" in str(texts)) == (2, True, True)
    assert stocked.files() == before

    [holder] = stocked.json("purge", "oslo", "--yes")["holders"]
    assert (holder["kind"], holder["name"]) == ("bank", bank)
    assert not any("Oslo" in str(vars(request)) for request in proxy.requests if request.method == "GET")
    stocked.configure(**plugin_settings(proxy.url, bank_scope="explicit", bank_id=bank, api_key="wrong"))
    assert [holder["kind"] for holder in stocked.json("purge", "tea", "--yes")["holders"]] == ["unchecked"]
