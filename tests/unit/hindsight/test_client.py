"""The client against a scripted server on loopback."""

import asyncio
import gzip
import time
from contextlib import closing, suppress
from email.utils import formatdate

import httpx
import pytest

from helpers.core.outcomes import FaultKind
from helpers.hindsight.api.client import LARGEST_REPLY, Client, Server, path_part, server_url
from helpers.hindsight.api.faults import HindsightError
from tests.services.fault_proxy import FaultProxy
from tests.services.hindsight_server import free_port

KEY = "kiln-key-77"
QUERY = "what my doctor said about the results"


@pytest.fixture
def script():
    with FaultProxy() as script:
        yield script


@pytest.fixture
def client():
    return Client(lambda: 100.0)


def run(client, call):
    async def and_close():
        try:
            return await call
        finally:
            await client.close()

    return asyncio.run(and_close())


def recall(client, url, key=KEY, bank="bank", limit=30):
    return run(client, client.recall(Server(url, key), bank, {"query": QUERY}, limit))


def fault_of(*args, **options):
    with pytest.raises(HindsightError) as caught:
        recall(*args, **options)
    return caught.value.fault


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (401, {"detail": f"Invalid API key {KEY}"}, FaultKind.AUTH),
        (403, {"detail": "Denied"}, FaultKind.AUTH),
        (
            422,
            {"detail": [{"loc": ["body", "query"], "msg": "no word", "input": QUERY}]},
            FaultKind.BAD_INPUT,
        ),
        (400, {"detail": "Query too long: 700 tokens"}, FaultKind.TOO_LONG),
        (429, b"", FaultKind.OVERLOADED),
        (503, {"detail": "Queue is full"}, FaultKind.OVERLOADED),
        (503, b"<html>No upstream</html>", FaultKind.UNREACHABLE),
        (502, b"<html>Bad gateway</html>", FaultKind.UNREACHABLE),
        (504, {"detail": "Timed out"}, FaultKind.TIMEOUT),
        (500, {"detail": f"Failed to embed '{QUERY}'"}, FaultKind.SERVER),
        (404, {"detail": "Not Found"}, FaultKind.CONFIGURATION),
        (400, b"<html>Plain HTTP sent to an HTTPS port</html>", FaultKind.CONFIGURATION),
        (200, b"<html>A login page</html>", FaultKind.CONFIGURATION),
        (200, {"results": "of another service"}, FaultKind.CONFIGURATION),
        (500, b"[" * 100_000, FaultKind.SERVER),
    ],
    ids=lambda value: str(value)[:24],
)
def test_each_refusal_is_told_apart_and_echoes_neither_key_nor_query(client, script, status, body, kind):
    script.answer(body=body, status=status)

    fault = fault_of(client, script.url)

    assert fault.kind is kind
    assert str(status) in fault.reason
    assert KEY not in repr(fault)
    assert "doctor" not in repr(fault)


def test_a_missing_bank_is_an_empty_answer(client, script):
    script.answer(body={"detail": "Bank 'bank' not found"}, status=404)

    assert recall(client, script.url) == []


def test_an_outage_and_a_hang_name_their_type(client, script):
    script.hang()

    assert fault_of(client, script.url, limit=0.01).reason == "TimeoutError: no answer within 0.01 s"
    assert fault_of(client, f"http://127.0.0.1:{free_port()}").reason.startswith("ConnectError: cannot reach")


def test_only_the_given_limit_applies_and_not_the_librarys_five_seconds(client, script, monkeypatch):
    limits, send = [], httpx.AsyncHTTPTransport.handle_async_request

    def spy(transport, request):
        limits.extend(request.extensions.get("timeout", {}).values())
        return send(transport, request)

    monkeypatch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", spy)
    script.answer(body={"results": []})
    recall(client, script.url)

    assert set(limits) == {None}


def test_a_server_on_this_machine_is_never_reached_through_a_proxy(client, script, monkeypatch):
    script.answer(body={"results": []})
    with FaultProxy() as corporate:
        monkeypatch.setenv("http_proxy", corporate.url)
        monkeypatch.setenv("no_proxy", "")

        assert recall(client, script.url) == []
        assert not corporate.requests


def test_a_redirect_is_not_followed(client, script):
    with FaultProxy() as elsewhere:
        script.answer(status=307, headers={"Location": f"{elsewhere.url}/v1"})

        assert "redirect" in fault_of(client, script.url).reason
        assert not elsewhere.requests


def test_a_reply_is_bounded_and_never_unpacked(client, script):
    huge = b'{"results": []' + b" " * LARGEST_REPLY + b"}"
    script.answer(body=huge)
    assert "more than 4,000,000 bytes" in fault_of(client, script.url).reason

    script.answer(body=gzip.compress(huge), headers={"Content-Encoding": "gzip"})
    assert "not Hindsight's" in fault_of(client, script.url).reason


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), ("1e9", 0), ("99999999", 3600), ("soon", 0), (None, 600)]
)
def test_retry_after(client, script, header, seconds):
    script.answer(status=429, headers={"Retry-After": header or formatdate(time.time() + 600, usegmt=True)})
    fault_of(client, script.url)

    assert client.pause_left(Server(script.url)) == pytest.approx(seconds, rel=0.1)


def test_the_key_is_a_bearer_header_or_absent_and_never_shown(client, script):
    script.answer(body={"results": []}, headers={"Set-Cookie": "session=1"})
    recall(client, script.url)
    recall(client, script.url, key="")

    assert [request.headers.get("authorization") for request in script.requests] == [f"Bearer {KEY}", None]
    assert KEY not in repr(Server(script.url, KEY))
    for key in (f"{KEY}\nX-Other: 1", f"{KEY}é"):
        assert KEY not in repr(fault_of(client, script.url, key=key))
    assert len(script.requests) == 2


def test_an_id_is_escaped_once(client, script):
    script.answer(body={"results": []})
    recall(client, f"{script.url}/behind/gateway", bank="a0:50%20 ж?#")

    path = "/behind/gateway/v1/default/banks/a0%3A50%2520%20%D0%B6%3F%23/memories/recall"
    assert script.requests[0].path == path


@pytest.mark.parametrize("name", ["", " ", ".", "..", "a/b", "a\nb", "a\0", "\ud83d", "ж" * 97], ids=ascii)
def test_an_id_that_would_address_another_route_is_refused(name):
    with pytest.raises(HindsightError):
        path_part(name)


@pytest.mark.parametrize("typed", ["localhost:1", " HTTP://LocalHost:1/ ", "http://localhost:1//"])
def test_an_address_as_people_type_it(typed):
    assert server_url(typed) == "http://localhost:1"


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "ftp://{}",
        "http://ada:hunter22@{}",
        "http://hunter22@{}",
        "http://ada:hunter22/b@{}",
        "http://{}?x=1",
        "http://{}#x",
        "http://{}0",
        "http://[",
        "a b",
    ],
)
def test_an_unusable_address_is_named_and_not_contacted(client, script, typed):
    fault = fault_of(client, server_url(typed.format(f"127.0.0.1:{script.port}")))

    assert "hindsight_base_url" in fault.hint
    assert "hunter22" not in fault.reason
    assert not script.requests


def test_banks_are_listed_page_by_page(client, script):
    script.answer(body={"banks": [{"bank_id": "c"}], "total": 3})
    script.answer(body={"banks": [{"bank_id": "a"}, {"bank_id": "b"}], "total": 3}, times=1)

    assert run(client, client.banks(Server(script.url), "a&b", 30)) == ["a", "b", "c"]
    assert script.requests[1].path.endswith("?q=a%26b&limit=500&offset=2")


def test_a_cancellation_at_any_moment_leaves_no_connection_behind(client):
    """The server shares the loop, so that the nth turn of the loop is the same moment in every run."""
    open_now = set()

    async def serve(reader, writer):
        open_now.add(writer)
        with suppress(asyncio.IncompleteReadError, ConnectionError), closing(writer):
            while await reader.readuntil(b"\r\n\r\n"):
                writer.write(b'HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n{"banks":[]}')
        open_now.discard(writer)

    async def cancel_at_each_moment():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as listener:
            server = Server(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}")
            for moment in range(40):
                await client.check(server, 60)
                call = asyncio.create_task(client.check(server, 60))
                for _ in range(moment):
                    await asyncio.sleep(0)
                call.cancel()
                await asyncio.wait([call])
            await client.check(server, 60)
            return len(open_now)

    assert run(client, cancel_at_each_moment()) == 1
