"""Turns a model provider's exception into a cause and a hint."""

import re
from collections.abc import Iterable

from ..core.outcomes import Fault, FaultKind
from ..core.redaction import redact

LONGEST_REASON = 240
ECHO_LENGTH = 16

# Local servers report an overflow as a 500, so these words count whatever the status.
_OVERFLOW = re.compile(
    r"exceed\w* (?:\w+ ){0,3}context|context.?(?:length|window|size).?exceeded|maximum context length"
    r"|(?:input|prompt|text|message)s? (?:\S+ ){0,3}too (?:long|large)|too many (?:input )?tokens",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    r"context.?(?:length|window|size)|too (?:long|large)|token limit"
    r"|max(?:imum)? (?:\w+ ){0,3}(?:length|tokens)|less than \d+ tokens",
    re.IGNORECASE,
)
_MISCONFIGURED = re.compile(r"provider not provided|encoding_format|(?:invalid|unknown) model", re.IGNORECASE)
_UNREACHABLE = re.compile(r"connect|name or service not known|unreachable", re.IGNORECASE)
_WRAPPERS = re.compile(r"^(?:(?:litellm\.)?\w*(?:Error|Exception)(?::| -) |Error code: \d+ - )+")
_QUOTED_MESSAGE = re.compile(r"""\{['"]error['"]: ?\{['"]message['"]: ?(['"])(.*?)\1[,}]""")
_WINDOW = re.compile(r"(?:context (?:length|window|size)|limit|maximum)\D{0,20}?(\d[\d,]{2,})", re.IGNORECASE)

_HINTS = {
    FaultKind.TIMEOUT: "Check that the {role} is running and not overloaded.",
    FaultKind.UNREACHABLE: "Check that the {role}'s server is running, and its API base URL in the settings.",
    FaultKind.OVERLOADED: "The provider is limiting requests. Check the quota of the {role}.",
    FaultKind.AUTH: "Check the API key of the {role}'s provider.",
    FaultKind.CONFIGURATION: "Check the {role}'s provider, model name and parameters in the model settings.",
    FaultKind.SERVER: "Check the logs or status page of the {role}'s server.",
    FaultKind.TOO_LONG: "Check that the {role}'s context length in the settings matches the server's.",
    FaultKind.BAD_INPUT: "The {role} refused this text. If it refuses every text, check its model name.",
    FaultKind.OTHER: "Check the {role} in the model settings, and Agent Zero's console.",
}
_KNOWN_MISTAKES = {
    "provider not provided": " LiteLLM cannot route this model name: put `openai/` in front of it.",
    "encoding_format": " Add `encoding_format=float` to its additional parameters.",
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
    message = " ".join(str(error)[:4000].split())
    kind = _kind(error, message)
    hint = _HINTS[kind].format(role=role)
    hint += "".join(advice for sign, advice in _KNOWN_MISTAKES.items() if sign in message.lower())
    reason = safe_reason(_unwrapped(message), private)
    return Fault(kind, f"{type(error).__name__}: {reason}" if reason else type(error).__name__, hint)


def stated_window(error: BaseException) -> int | None:
    """The limit in tokens that an overflow error names, if it names one."""
    match = _WINDOW.search(str(error)[:4000])
    return int(match[1].replace(",", "")) if match else None


def _unwrapped(message: str) -> str:
    """LiteLLM and the OpenAI client each put their names, and the reply's JSON, around the server's words."""
    inner = _WRAPPERS.sub("", message)
    quoted = _QUOTED_MESSAGE.match(inner)
    return quoted[2] if quoted else inner


def _kind(error: BaseException, message: str) -> FaultKind:
    status = getattr(error, "status_code", None)
    if status in (401, 403):
        return FaultKind.AUTH
    if status == 429:
        return FaultKind.OVERLOADED
    if status == 413 or _OVERFLOW.search(message) or (status in (400, 422) and _TOO_LONG.search(message)):
        return FaultKind.TOO_LONG
    if status in (404, 422) or _MISCONFIGURED.search(message):
        return FaultKind.CONFIGURATION
    if status == 400:
        return FaultKind.BAD_INPUT
    if status in (408, 504) or isinstance(error, TimeoutError):
        return FaultKind.TIMEOUT
    # LiteLLM gives a refused connection the status 500.
    if isinstance(error, ConnectionError) or _UNREACHABLE.search(message):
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
