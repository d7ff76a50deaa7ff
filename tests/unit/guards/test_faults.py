import httpx
import pytest

from helpers.guards.faults import Faulted, classify, stated_window
from tests.unit.fakes import ProviderError


@pytest.mark.parametrize(
    ("status", "message", "kind", "advice"),
    [
        (400, "This model's maximum context length is 8192 tokens", "too_long", "context length"),
        (500, "the input length exceeds the context length", "too_long", "context length"),
        (504, "The request took too long", "timeout", "overloaded"),
        (500, "out of memory allocating context size", "server", "logs"),
        (413, "", "too_long", "context length"),
        (400, "LLM Provider NOT provided. You passed model=qwen/x", "configuration", "openai/"),
        (422, "encoding_format: none is not allowed", "configuration", "encoding_format=float"),
        (400, "invalid input type", "bad_input", "refused"),
        (401, "no", "auth", "API key"),
        (429, "token limit per minute reached", "overloaded", "quota"),
        (500, "Connection error.", "unreachable", "base URL"),
        (502, "bad gateway", "server", "logs"),
    ],
)
def test_each_fault_gets_its_cause_and_what_to_check(status, message, kind, advice):
    fault = classify(ProviderError(status, message), "embedding model")
    assert fault.kind == kind and advice in fault.hint and message in fault.reason


def test_a_reason_repeats_neither_the_input_nor_a_key():
    error = ProviderError(422, "key hunter2 refused {'input': 'My salary is\\n90,000 and my doctor is Lee'}")
    reason = classify(error, "model", ["My salary is\n90,000 and my doctor is Lee", "hunter2"]).reason
    assert reason.startswith("ProviderError: key ... refused")
    assert not any(word in reason for word in ("salary", "90,000", "Lee"))


def test_an_echo_in_escapes_is_cut_too():
    sent = "Моя зарплата выросла"
    assert classify(ProviderError(400, f"bad input {sent!a}"), "model", [sent]).reason.endswith("input '...")


def wrapped(status, body, **headers):
    """As LiteLLM raises for Ollama: the reply is only on the error's cause."""
    error = ProviderError(500, "litellm.APIConnectionError: OllamaException - Client error")
    request = httpx.Request("POST", "http://127.0.0.1/api/embed")
    reply = httpx.Response(status, json=body, headers=headers)
    error.__context__ = httpx.HTTPStatusError("", request=request, response=reply)
    return error


@pytest.mark.parametrize("said", ["No.", {"code": 1, "message": "No."}])
def test_the_status_and_the_words_are_the_servers_own(said):
    fault = classify(wrapped(404, {"error": said}), "model")
    assert (fault.kind, fault.reason) == ("configuration", "HTTP 404: No.")


def test_an_echo_of_the_input_names_no_cause():
    sent = "The user's credit balance is low."
    assert classify(wrapped(400, {"error": f"invalid input: {sent}"}), "model", [sent]).kind == "bad_input"
    assert classify(wrapped(400, {"error": "Your credit balance is too low."}), "model").kind == "payment"


def test_an_impossible_date_asks_for_no_pause():
    error = wrapped(429, {"error": "No."}, **{"Retry-After": "Wed, 21 Oct 99999 07:28:00 GMT"})
    assert classify(error, "model").retry_after == 0


def test_the_reply_to_an_earlier_request_is_not_this_ones():
    earlier = Faulted(classify(cause := wrapped(400, {"error": "too long"}), "model"))
    error = ConnectionError("refused")
    error.__context__, earlier.__cause__ = earlier, cause
    assert classify(error, "model").kind == "unreachable"


def test_the_window_is_read_from_the_error():
    assert stated_window(Exception("maximum context length is 4,096 tokens. You sent 9000")) == 4096
    assert stated_window(Exception("input is too long")) is None
