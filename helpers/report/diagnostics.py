"""One document for a bug report: versions, `stats` and the last hour, with nothing private in it."""

import platform
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from time import time
from typing import Any

from ..core.features import SETTINGS
from ..core.redaction import redact_data
from ..core.release import VERSION

LIBRARIES = ("faiss-cpu", "numpy", "langchain-community", "litellm", "pydantic", "httpx")
_ADDRESS = re.compile(
    r"""(?<=://)[^/\s'"]+
    | (?<=host=['"])[^\s'"]+
    | \b\d{1,3}(?:\.\d{1,3}){3}\b(?::\d+)?
    | \[[\da-f]*:[\da-f]*:[\da-f:.]*\](?::\d+)?
    | (?<![\w.:-])(?!\d+:|[\d-]+T)[\w.-]+(?<!\.py):\d{2,5}(?!\w|[.:]\d)  # No time, no line of code.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SERVER_OF_A_MODEL = re.compile(r"\S at ([^\s/:]+|\[\S+\])(?::\d+)?(?: \(key \w+\))?$")
_LOCAL = re.compile(r"(?:localhost|127\.0\.0\.1|host\.docker\.internal)(?::\d+)?\W*")
_PERSONAL = re.compile(r"_(?:mission|instructions|heading|url|overrides|path_banks)$")


def diagnostics(
    stats: Mapping[str, Any], last_hour: object, secrets: Mapping[str, str], models: Iterable[str] = ()
) -> dict[str, Any]:
    """`models`: names with a server that an error may quote, though `stats` names them nowhere."""
    config = {
        key: "(changed)" if _PERSONAL.search(key) and value != SETTINGS[key].default else value
        for key, value in stats["config"].items()
    }
    document = {"made_at": time(), "versions": _versions(), **stats, "config": config, "last_hour": last_hour}
    names = (*models, *_names(document))
    servers = sorted({found[1] for name in names if (found := _SERVER_OF_A_MODEL.search(name))})
    hidden: dict[str, Any] = _without_addresses(redact_data(document, secrets)[0], servers)
    return hidden


def _versions() -> dict[str, str | None]:
    return {
        "memory_hardening": VERSION,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        "sqlite": sqlite3.sqlite_version,
        **{name: next((d.version for d in metadata.distributions(name=name)), None) for name in LIBRARIES},
    }


def _names(value: Any) -> Iterator[str]:
    """Of breakers, lanes and notices' scopes. A model's is `<model> at <server>`."""
    if isinstance(value, dict):
        yield from map(str, (*value, *(value[key] for key in ("scope", "lane", "name") if key in value)))
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _names(inner)


def _without_addresses(value: Any, servers: list[str]) -> Any:
    if isinstance(value, dict):
        return {
            _without_addresses(k, servers): _without_addresses(inner, servers) for k, inner in value.items()
        }
    if isinstance(value, list):
        return [_without_addresses(inner, servers) for inner in value]
    if not isinstance(value, str):
        return value
    for number, server in enumerate(servers, 1):
        if not _LOCAL.fullmatch(server):
            value = re.sub(rf"(?<![\w.-]){re.escape(server)}(?::\d+)?(?![\w/-])", f"(server-{number})", value)
    return _ADDRESS.sub(lambda host: host[0] if _LOCAL.fullmatch(host[0]) else "(server)", value)
