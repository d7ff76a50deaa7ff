"""Who may call what. The routes are found by listing api/, so a new one is covered without a change here."""

from tests.harness.installation import REPOSITORY
from tests.scenarios.ops.support import BEARER, TOKEN, TOKEN_SET, give_library

ROUTES = sorted(
    file.relative_to(REPOSITORY / "api").with_suffix("").as_posix()
    for file in (REPOSITORY / "api").rglob("*.py")
)
READ_ONLY = {"stats", "metrics"}
REFUSALS = {302, 401, 403, 405}


def answering(client, **options):
    """The routes that do anything but refuse. GET comes again, as the host then skips its method check."""
    calls = (client.get, client.post, client.get)
    return {route for route in ROUTES for call in calls if call(route, **options).status_code not in REFUSALS}


def test_with_a_login_nothing_is_open_and_the_token_opens_only_stats_and_metrics(host):
    host.prepare(login=("ada", "a long password"), env=TOKEN_SET)
    give_library(host)
    host.boot()

    assert set(ROUTES) > READ_ONLY
    assert answering(host.client()) == set()
    assert answering(host.client(), headers={"Authorization": f"Bearer {TOKEN}x"}) == set()
    assert answering(host.client(), headers={"X-API-KEY": TOKEN}) == set()
    assert answering(host.client(), headers=BEARER) == READ_ONLY
    assert answering(host.client(login=True)) == READ_ONLY, "the others need the CSRF token too"
    assert not [route for route in set(ROUTES) - READ_ONLY if host.post(route).status_code in REFUSALS]
    if host.real:
        by_link = {route for route in ROUTES if host.get(route).status_code != 405}
        assert by_link == READ_ONLY, "a link must not run a route in a logged-in browser"

    host.toggle(False)
    assert answering(host.client()) == set()
    assert answering(host.client(), headers=BEARER) == READ_ONLY


def test_an_empty_token_opens_nothing(standin_host):
    standin_host.start(login=("ada", "a long password"), env=dict.fromkeys(TOKEN_SET, ""))
    assert answering(standin_host.client(), headers={"Authorization": "Bearer"}) == set()


def test_without_a_login_a_token_from_the_secrets_closes_metrics_to_plain_curl(standin_host):
    standin_host.prepare()
    standin_host.write("usr/secrets.env", f"MEMORY_HARDENING_METRICS_TOKEN={TOKEN}\n")
    standin_host.boot()
    assert answering(standin_host.client()) == set()
    assert answering(standin_host.client(), headers=BEARER) == READ_ONLY
