"""Turns a model provider's exception into a cause and a hint."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

import httpx

from ..core.outcomes import Fault, FaultKind
from ..core.redaction import redact

LONGEST_REASON = 240
ECHO_LENGTH = 16
LONGEST_PAUSE = 3600.0
_DEEPEST_CAUSE = 8

# Local servers report an overflow as a 500, so these words count whatever the status.
_OVERFLOW = re.compile(
    r"exceed\w* (?:\w+ ){0,3}context|context.?(?:length|window|size).?exceeded|maximum context length"
    r"|(?:input|prompt|text|message)s? (?:\S+ ){0,3}too (?:long|large)|too many (?:input )?tokens",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context.?(?:length|window|size)|too (?:long|large)|token limit"
    r"|max(?:imum)? (?:\w+ ){0,3}(?:length|tokens?)|less than \d+ tokens|payload size exceeds",
    re.IGNORECASE,
)
_MISCONFIGURED = re.compile(
    r"provider not provided|encoding_format|input_type|(?:invalid|unknown) model|not support embeddings",
    re.IGNORECASE,
)
_WHATEVER_THE_STATUS = {
    FaultKind.AUTH: re.compile(r"api.key.(?:not valid|invalid|expired)", re.IGNORECASE),
    FaultKind.REGION: re.compile(r"location is not supported|unsupported_country", re.IGNORECASE),
    FaultKind.PAYMENT: re.compile(r"insufficient.(?:quota|credit|balance)|credit balance", re.IGNORECASE),
    FaultKind.BAD_INPUT: re.compile(r"unsupported value: NaN"),
}
_STATUSES = {
    401: FaultKind.AUTH,
    402: FaultKind.PAYMENT,
    403: FaultKind.AUTH,
    413: FaultKind.TOO_LONG,
    429: FaultKind.OVERLOADED,
    451: FaultKind.REGION,
}
_UNREACHABLE = re.compile(r"connect|name or service not known|unreachable", re.IGNORECASE)
_WRAPPERS = re.compile(r"^(?:(?:litellm\.)?\w*(?:Error|Exception)(?::| -) |Error code: \d+ - )+")
_WINDOW = re.compile(r"(?:context (?:length|window|size)|limit|maximum)\D{0,20}?(\d[\d,]{2,})", re.IGNORECASE)

_HINTS = {
    FaultKind.TIMEOUT: "Check that the {role} is running and not overloaded.",
    FaultKind.UNREACHABLE: "Check that the {role}'s server is running, and its API base URL in the settings.",
    FaultKind.OVERLOADED: "The provider is busy, or is limiting requests. Check the quota of the {role}.",
    FaultKind.AUTH: "Check the API key of the {role}'s provider.",
    FaultKind.PAYMENT: "The account at the {role}'s provider is out of credit. Check its billing.",
    FaultKind.REGION: "The {role}'s provider does not serve this machine's location. Choose another one.",
    FaultKind.CONFIGURATION: "Check the {role}'s provider, model name and parameters in the model settings.",
    FaultKind.SERVER: "Check the logs or status page of the {role}'s server.",
    FaultKind.TOO_LONG: "Check that the {role}'s context length in the settings matches the server's.",
    FaultKind.BAD_INPUT: "The {role} refused this text. If it refuses every text, check its model name.",
    FaultKind.OTHER: "Check the {role} in the model settings, and Agent Zero's console.",
}
_KNOWN_MISTAKES = {
    "provider not provided": " LiteLLM cannot route this model name: put `openai/` in front of it.",
    "encoding_format": " Add `encoding_format=float` to its additional parameters.",
    "input_type": " Add `input_type=query` to its additional parameters.",
}


class Faulted(Exception):
    """An error that was classified where its request was still at hand."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.reason)
        self.fault = fault


def classify(error: BaseException, role: str, private: Iterable[str] = ()) -> Fault:
    """`private` is what the request held (input, keys): servers echo it, and a reason is shown widely."""
    if isinstance(error, Faulted):
        return error.fault
    reply, message, private = _reply(error), _message(error), [*private]
    kind = _kind(error, reply, message, private)
    hint = _HINTS[kind].format(role=role)
    hint += "".join(advice for sign, advice in _KNOWN_MISTAKES.items() if sign in message.lower())
    reason = safe_reason(_servers_words(reply) or _WRAPPERS.sub("", message), private)
    name = f"HTTP {reply.status_code}" if reply else type(error).__name__
    pause = retry_after(reply) if reply else 0.0
    return Fault(kind, f"{name}: {reason}" if reason else name, hint, pause)


def retry_after(reply: httpx.Response) -> float:
    header = reply.headers.get("Retry-After", "")
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return min(float(header), LONGEST_PAUSE)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(header):
            return max(0.0, min(mktime_tz(date) - time.time(), LONGEST_PAUSE))
    return 0.0


def stated_window(error: BaseException) -> int | None:
    """The limit in tokens that an overflow error names, if it names one."""
    match = _WINDOW.search(_message(error))
    return int(match[1].replace(",", "")) if match else None


def _reply(error: BaseException | None) -> httpx.Response | None:
    """The server's own answer. LiteLLM's error may have another status, and neither body nor headers."""
    for _ in range(_DEEPEST_CAUSE):
        if isinstance(error, httpx.HTTPStatusError):
            return error.response
        if error is None or isinstance(error, Faulted):  # What lies beyond it was an earlier request.
            break
        error = error.__cause__ or error.__context__
    return None


def _message(error: BaseException) -> str:
    with suppress(httpx.ResponseNotRead):  # Of a stream.
        if reply := _reply(error):
            return " ".join(reply.text[:4000].split())
    return " ".join(str(error)[:4000].split())


def _servers_words(reply: httpx.Response | None) -> str:
    with suppress(ValueError, LookupError, TypeError, httpx.ResponseNotRead):
        if reply:
            said = reply.json()["error"]
            return said if isinstance(said, str) else str(said["message"])
    return ""


def _kind(error: BaseException, reply: httpx.Response | None, message: str, private: list[str]) -> FaultKind:
    status = reply.status_code if reply else getattr(error, "status_code", 0)
    for kind, sign in _WHATEVER_THE_STATUS.items():
        # A memory about a credit balance, echoed in a refusal, says nothing of the account.
        if sign.search(message) and not (status in (400, 413, 422) and any(map(sign.search, private))):
            return kind
    if status in _STATUSES:
        return _STATUSES[status]
    if _OVERFLOW.search(message) or (status in (400, 422) and _TOO_LONG.search(message)):
        return FaultKind.TOO_LONG
    if status in (404, 422) or _MISCONFIGURED.search(message):
        return FaultKind.CONFIGURATION
    if status == 400:
        return FaultKind.BAD_INPUT
    if status in (408, 504) or isinstance(error, TimeoutError):
        return FaultKind.TIMEOUT
    if status in (503, 529):
        return FaultKind.OVERLOADED
    # LiteLLM gives a refused connection the status 500.
    if not reply and (isinstance(error, ConnectionError) or _UNREACHABLE.search(message)):
        return FaultKind.UNREACHABLE
    return FaultKind.SERVER if status else FaultKind.OTHER


def safe_reason(message: str, private: Iterable[str]) -> str:
    """A server's message, short, redacted, and cut where it begins to repeat anything in `private`."""
    unescaped = re.sub(
        r"\\+(?:[nrt]|(?=[\"']))", lambda escape: " " * escape[0][-1].isalpha(), message[:4000]
    )
    unescaped = re.sub(r"\\+[ux][0-9a-fA-F]{2}.*", "...", unescaped)  # An escaped echo of non-ASCII input.
    reason = redact(" ".join(unescaped.split())).text[: LONGEST_REASON + ECHO_LENGTH]
    for text in private:
        text = " ".join(text.split())
        if 4 <= len(text) < ECHO_LENGTH:
            reason = re.sub(rf"(?<!\w){re.escape(text)}(?!\w)", "...", reason)
        for start in range(len(reason) - ECHO_LENGTH + 1):
            if reason[start : start + ECHO_LENGTH] in text:
                reason = reason[:start] + "..."
                break
    return reason[:LONGEST_REASON]
