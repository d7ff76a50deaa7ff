"""The two places in a typed address where a credential can stand. The address need not be a valid one."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

# A password may hold any character, so the login runs to the last `@`.
_PARTS = re.compile(r"(?s)(\s*[\w+.-]+://)?(?:(.*)@)?([^?]*)\??(.*)")


class Address(NamedTuple):
    scheme: str
    login: str
    place: str
    query: str

    @classmethod
    def of(cls, text: str) -> "Address":
        return cls(*next(_PARTS.finditer(text)).groups(""))

    def hidden(self, mark: str) -> "Address":
        return self._replace(login=self.login and mark, query=self.query and mark)

    def __str__(self) -> str:
        return (
            self.scheme + (self.login and f"{self.login}@") + self.place + (self.query and f"?{self.query}")
        )


def hide_credentials(settings: dict[str, Any], mark: str) -> dict[str, Any]:
    return change_addresses(settings, {}, lambda address, _: address.hidden(mark))


def change_addresses(
    settings: dict[str, Any], others: Any, change: Callable[[Address, Address], Address]
) -> dict[str, Any]:
    """At any depth, each value whose name ends in `url`. `change` also gets its namesake in `others`."""
    changed = dict(settings)
    for name, value in settings.items():
        other = others.get(name, "") if isinstance(others, dict) else ""
        if isinstance(value, dict):
            changed[name] = change_addresses(value, other, change)
        elif isinstance(value, str) and name.lower().endswith("url"):
            changed[name] = str(change(Address.of(value), Address.of(str(other))))
    return changed
