import pytest

from helpers.embedding.limits import EmbedderLimits
from helpers.guards.faults import Faulted
from tests.unit.fakes import FakeClock, ProviderError, RecordedEvents, settings


class Server:
    def __init__(self, longest=10**9, refuses=False):
        self.longest, self.refuses, self.requests, self.clock = longest, refuses, [], FakeClock()
        self.limits = EmbedderLimits("model", self.clock, RecordedEvents(), list)

    def send(self, texts):
        self.requests.append(tuple(texts))
        if self.refuses:
            raise ProviderError(400, "invalid input")
        if max(map(len, texts)) > self.longest:
            raise ProviderError(400, "input is too long")
        return [[float(len(text))] for text in texts]

    def embed(self, *texts):
        return self.limits.embed(list(texts), self.send, settings(), is_query=len(texts) == 1)


def test_a_long_text_is_shrunk_to_its_two_ends_and_the_limit_is_remembered():
    server = Server(longest=1000)
    server.embed("START" + "x" * 9000 + "END")
    [accepted] = server.requests[-1]
    assert accepted.startswith("START") and accepted.endswith("END") and 500 < len(accepted) <= 1000
    assert len(set(server.requests)) == len(server.requests)
    server.requests.clear()
    server.embed("y" * 9000)
    assert len(server.requests) == 1


def test_one_long_text_in_a_batch_shortens_no_other():
    short, long, after = Server(longest=1000).embed("a" * 700, "b" * 1100, "c" * 700)
    assert short == after == [700] and long[0] <= 1000


def test_a_refused_request_is_not_sent_again_until_the_server_may_have_been_mended():
    server = Server(refuses=True)
    for _ in range(3):
        with pytest.raises(Faulted, match="invalid input"):
            server.embed("same")
    assert len(server.requests) == 1
    server.refuses = False
    server.clock.now += 601
    assert server.embed("same") == [[4]]


@pytest.mark.parametrize("nothing", [None, "", " \n"])
def test_nothing_is_never_sent(nothing):
    server = Server()
    with pytest.raises(Faulted, match="no text"):
        server.embed(nothing)
    assert not server.requests


def test_a_client_that_trips_over_another_thread_is_asked_again():
    server, errors = Server(), [RuntimeError("dictionary changed size during iteration")] * 3

    def send(texts):
        if errors:
            raise errors.pop()
        return server.send(texts)

    assert server.limits.embed(["text"], send, settings()) == [[4]]


@pytest.mark.parametrize(
    ("answers", "outcome"),
    [
        ([500, 500], "server"),
        ([500, 200, 500], "bad_input"),
        ([500, 200, 200], "embedded"),
        ([403, 200, 403], "bad_input"),
        ([422, 200, 422], "bad_input"),
        ([401, 401], "auth"),
        ([429], "overloaded"),
    ],
)
def test_an_error_is_blamed_on_a_text_only_if_it_repeats_while_another_text_passes(answers, outcome):
    statuses = list(answers)

    def send(texts):
        if (status := statuses.pop(0)) != 200:
            raise ProviderError(status, "No.")
        return [[1.0]]

    try:
        found = Server().limits.embed(["A memory."], send, settings()) and "embedded"
    except Faulted as failure:
        found = failure.fault.kind
    assert (found, statuses) == (outcome, [])
