"""A typed address, valid or not: what is wrong with it, and the two places where a credential can stand."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic import AnyHttpUrl, ValidationError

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

    @property
    def flaw(self) -> str:
        """Empty for an address that a request can go to. One without a scheme is taken as http."""
        if self.scheme.lower() not in ("", "http://", "https://"):
            return f"It starts with {self.scheme:.20}."
        if re.search(r"[\s#\\]", self.place):
            return "It holds a space, a # or a backslash."
        if re.match(r"(?i)$|/|(https?:?|\d+)(/|$)", self.place):
            return "It names no host."
        if not self.scheme and (mistyped := re.match(r"[\w+.-]+(:/|//)", self.place)):
            return f"It starts with {mistyped[0]:.20}."
        try:
            port = AnyHttpUrl(f"http://{self.place}").port
        except ValidationError as error:
            if "port" not in error.errors()[0]["msg"]:
                return "Its host is not a valid name or IP address."
            port = 0
        return "" if port else "Its port is not a number from 1 to 65,535."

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
