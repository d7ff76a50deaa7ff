"""One document for a bug report: versions, `stats` and the last hour, with nothing private in it."""

import platform
import re
import sqlite3
from collections.abc import Mapping
from importlib import metadata
from time import time
from typing import Any

from ..core.features import SETTINGS
from ..core.redaction import redact_data
from ..core.release import VERSION

LIBRARIES = ("faiss-cpu", "numpy", "langchain-community", "litellm", "pydantic", "httpx")
_ADDRESS = re.compile(r"(?<=://)[^/\s'\"]+")
_LOCAL = re.compile(r"(?:localhost|127\.0\.0\.1|host\.docker\.internal)(?::\d+)?\W*")
_PERSONAL = re.compile(r"_(?:mission|instructions|heading|url|overrides|path_banks)$")


def diagnostics(stats: Mapping[str, Any], last_hour: object, secrets: Mapping[str, str]) -> dict[str, Any]:
    config = {
        key: "(changed)" if _PERSONAL.search(key) and value != SETTINGS[key].default else value
        for key, value in stats["config"].items()
    }
    document = {"made_at": time(), "versions": _versions(), **stats, "config": config, "last_hour": last_hour}
    hidden: dict[str, Any] = _without_addresses(redact_data(document, secrets)[0])
    return hidden


def _versions() -> dict[str, str | None]:
    return {
        "memory_hardening": VERSION,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        "sqlite": sqlite3.sqlite_version,
        **{name: next((d.version for d in metadata.distributions(name=name)), None) for name in LIBRARIES},
    }


def _without_addresses(value: Any) -> Any:
    if isinstance(value, dict):
        return {_without_addresses(key): _without_addresses(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [*map(_without_addresses, value)]
    if isinstance(value, str):
        return _ADDRESS.sub(lambda host: host[0] if _LOCAL.fullmatch(host[0]) else "(server)", value)
    return value
