"""Takes secrets out of text in linear time, and leaves prose, hashes, UUIDs and code as they are.

Every pattern starts at a literal or at the start of a word and uses possessive or bounded repeats, so no
input makes it backtrack.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

REDACTED = "[redacted]"
SHORTEST_SECRET = 4  # The host's own threshold for masking.

_GAP = r"(?:\s|\\[nr])"
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_GAP}++(?:[A-Za-z0-9+/=]{{20,}}+|(?:Proc-Type|DEK-Info): [\w,-]++))++"
    rf"(?:(?:{_GAP}++[A-Za-z0-9+/=]++){{0,2}}{_GAP}*+-----END [A-Z ]{{0,50}}-----)?"
)
_TOKEN = re.compile(
    # History reaches us as JSON too, where a line starts after the two characters `\n`.
    r"(?:(?<![\w-])|(?<=\\[nrt]))(?:"
    r"(?:sk-|xai-|glpat-|xox[abeprs]-|pypi-AgE|github_pat_|AIza|GOCSPX-)[A-Za-z0-9_-]{20,}+"
    r"|(?:gh[pousr]|hf|npm|gsk|[sr]k_live|[sr]k_test|whsec)_[A-Za-z0-9]{20,}+"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])"
    r"|eyJ[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]{8,}+"
    r"|[0-9]{8,10}:AA[A-Za-z0-9_-]{30,}+"
    r")",
    re.ASCII,
)
_SHORTEST_TOKEN = len("AKIA") + 16
_HEADER = re.compile(r"(?i)((?:\bbearer|authorization\W{1,6}(?:basic|token)) )([A-Za-z0-9._~+/=-]{12,}+)")
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,128}+:)(?![0-9]{1,5}[?#])(?P<password>[^\s/]{1,256})(?=@)")
_CURL_PASSWORD = re.compile(
    r"(curl (?:(?!curl |&&)[^\n;|]|(?<=\\)\n|(?<=\\\r)\n){0,300}?(?<=\s)"
    r"(?:-[sSfLkiIv]{0,6}u ?|--(?:proxy-)?user[ =])"
    r"""(?:\\?(?P<quote>["']))?[^\s:"']{1,128}+:(?(quote)|(?:\\?(?P<inner>["']))?))"""
    r"""(?P<password>(?(quote)[^\n"'\\]|(?(inner)[^\n"'\\]|[^\s"'\\])){1,256}+)"""
)
_SECRET_NAME = (
    r"pass(?:word|wd|phrase)|_pass|_pwd|secret|token|(?:api|access|secret|private)[_ -]?key(?:_base)?"
)
_IN_EVERY_SECRET_NAME = ("pass", "pwd", "secret", "token", "key")
_KINDS_OF_PASS = ("first", "second", "third", "last", "final", "next", "single", "multi", "render")
_ASSIGNED = re.compile(
    rf"""(?P<lead>(?i:(?P<name>{_SECRET_NAME}))\\?["']?\**+"""
    r"""(?P<sign>[ \t]{0,4}(?:: ?str ?=|:=|=>|[:=])\**+[ \t]{0,4}| is |(?<=--password) ))(?:"""
    r"""(?P<open>\\?(?P<quote>["'`]))(?P<quoted>(?:(?!(?P=quote))[^\n\\]){4,512}+)"""
    r"""|(?<=[A-Z]=)(?P<variable>[^\s"'`\\]{4,512}+)"""
    r"""|(?P<bare>[^\s"'`,;&()\[\]{}<>\\]{6,512}+)(?![(\[{]))"""
)
_SECRET_KEY = re.compile(rf"(?i)(?:{_SECRET_NAME})$")
_WORDS = re.compile(r"[a-z_-]*+[0-9]{0,3}[a-z_-]*+|[A-Z_-]++|[A-Z][a-z]++")
# What stands where a secret would, without being one.
_REFERENCE = re.compile(r"\$[{(]|\$[A-Za-z_]\w*$|§§|[%{<\[*]|(?:~|\.{0,2})/[a-z0-9_.-]++(?:/|$)|https?:")
_PLACEHOLDER = re.compile(
    r"(?i:string|text|password|secret|none|null|true|false|required|optional|hidden|(?:your|example|xxx).*)"
    r"|[A-Z][a-z]++ .*|\d{4}-\d\d-\d\d.*|\w++-[a-z]{2,}ed|\d++-(?:char|digit|bit|byte|word|letter)[a-z]*+"
)
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_EXPRESSION = re.compile(r"[A-Za-z_]\w*+(?:(?:\.[A-Za-z_]\w*+)++(?:[(\[].*)?|[(\[].*)|[A-Z]++(?:_[A-Z]++)++")
_VARIABLE = re.compile(
    r"_?[a-z][a-z0-9]*+(?:_[a-z][a-z0-9]{0,11}+)++|[a-z]++[0-9]?(?:[A-Z][a-z]{2,}+[0-9]?)++"
)


class Redacted(NamedTuple):
    text: str
    found: int


def redact(text: str, secrets: Mapping[str, str] | None = None) -> Redacted:
    """Replace the host's `secrets` (name to value) by their placeholders, and credential shapes by a mark."""
    found = 0

    def hide(match: re.Match[str], is_secret: bool, keep: str = "", mark: str = REDACTED) -> str:
        nonlocal found
        found += is_secret
        return keep + mark if is_secret else match[0]

    names = {value: name for name, value in (secrets or {}).items() if len(value.strip()) >= SHORTEST_SECRET}
    if present := sorted((value for value in names if value in text), key=len, reverse=True):
        # Placeholders match first and stay, so that redacting twice changes nothing.
        known = "|".join([r"§§secret\(\w{1,128}\)", re.escape(REDACTED), *map(re.escape, present)])
        text = re.sub(known, lambda m: hide(m, m[0] in names, mark=f"§§secret({names.get(m[0])})"), text)
    text = _PRIVATE_KEY.sub(lambda m: hide(m, True), text)
    # A pattern that starts with no literal is tried at every character, which costs more than all the rest.
    if max(map(len, text.split()), default=0) >= _SHORTEST_TOKEN:
        text = _TOKEN.sub(lambda m: hide(m, _is_random(m[0])), text)
    folded = text.casefold()
    if "bearer" in folded or "author" in folded:
        text = _HEADER.sub(lambda m: hide(m, _is_credential(m[2].rstrip(".")), m[1]), text)
    for login in (_URL_PASSWORD, _CURL_PASSWORD):
        text = login.sub(lambda m: hide(m, _is_password(m["password"]), m[1]), text)
    if any(word in folded for word in _IN_EVERY_SECRET_NAME):
        text = _ASSIGNED.sub(lambda m: hide(m, _assigns_secret(m), m["lead"] + (m["open"] or "")), text)
    return Redacted(text, found)


def redact_data(value: Any, secrets: Mapping[str, str] | None = None) -> tuple[Any, int]:
    """`redact` on every string inside JSON-like data, and on values under keys such as `password`."""
    found = 0

    def walk(item: Any, key: str = "") -> Any:
        nonlocal found
        if isinstance(item, Mapping):
            return {walk(name): walk(inner, str(name)) for name, inner in item.items()}
        if isinstance(item, list | tuple):
            return [walk(inner, key) for inner in item]
        if type(item) not in (str, int):
            return item
        text, count = redact(item, secrets) if isinstance(item, str) else (item, 0)
        if not count and _SECRET_KEY.search(key) and _is_secret(str(text), key, is_literal=True):
            text, count = REDACTED, 1
        found += count
        return text

    return walk(value), found


def redact_memory(
    text: str, metadata: dict[str, Any], secrets: Mapping[str, str]
) -> tuple[str, dict[str, Any], int]:
    """A short secret can occur by chance in the values that the host relies on, so those stay."""
    structural = {key: metadata[key] for key in ("id", "area", "timestamp") if key in metadata}
    free = {key: value for key, value in metadata.items() if key not in structural}
    text, in_text = redact(text, secrets)
    free, in_metadata = redact_data(free, secrets) if free else (free, 0)
    return text, free | structural if in_metadata else metadata, in_text + in_metadata


def _is_random(value: str) -> bool:
    """Tells `sk-4fT9...` from `sk-learn-compatible-estimators`."""
    return not _WORDS.fullmatch(value)


def _is_password(value: str) -> bool:
    return not _REFERENCE.match(value) and not _PLACEHOLDER.fullmatch(value.partition(" ")[0])


def _is_credential(value: str) -> bool:
    """Tells a header's value from the prose of `bearer tokens/cookies`, and from `YOUR_TOKEN_1`."""
    return not _PLACEHOLDER.fullmatch(value) and any(map(_is_random, re.split(r"[/.]", value)))


def _assigns_secret(match: re.Match[str]) -> bool:
    """Whether what follows a secret-sounding name is the secret, not a variable, a word or a count."""
    if match["name"] == "_pass" and match.string.endswith(_KINDS_OF_PASS, 0, match.start()):
        return False
    if match["quoted"]:
        return _is_secret(match["quoted"], match["name"], is_literal=True)
    value = (match["variable"] or match["bare"]).rstrip(".:,)")
    if _EXPRESSION.fullmatch(value) or (
        match["bare"] and match["sign"] != " is " and _VARIABLE.fullmatch(value)
    ):
        return False
    return _is_secret(value, match["name"], is_literal=bool(match["variable"]))


def _is_secret(value: str, name: str, *, is_literal: bool) -> bool:
    """`is_literal`: it is certainly a value, as in quotes or an environment file, and not prose or code."""
    if len(value) < SHORTEST_SECRET or _REFERENCE.match(value) or _PLACEHOLDER.fullmatch(value):
        return False
    has_digit = any(map(str.isdigit, value))
    if "pass" in name.lower() or "pwd" in name.lower():
        return is_literal or has_digit
    if name.lower().endswith("token") and _UUID.fullmatch(value):
        return False  # Page and request tokens.
    return has_digit and any(map(str.isalpha, value)) and len(value) >= 12 and " " not in value
