"""How a feature declares itself. Validation, defaults and the settings reference derive from this."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from pydantic import AllowInfNan, TypeAdapter

ALWAYS_ON = None
"""In the place of a feature's switch."""


@dataclass(frozen=True)
class Setting:
    key: str
    default: Any
    help: str
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    kind: Any = None
    """The value's type, where the default does not show it: `int`, `list[str]`, `dict[str, str]`."""
    secret: bool = False

    @property
    def value_type(self) -> Any:
        return self.kind or type(self.default)

    @property
    def expected(self) -> str:
        """What a valid value looks like, in words."""
        if self.choices:
            return "one of " + ", ".join(choice or '""' for choice in self.choices)
        names = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
        names |= {list: "a list", dict: "a mapping"}
        name = names[getattr(self.value_type, "__origin__", self.value_type)]
        return name if self.low is None else f"{name} from {self.low:,.10g} to {self.high:,.10g}"

    def parse(self, value: object) -> Any:
        """The saved `value` as its declared type. Raises ValueError."""
        if isinstance(value, str):
            value = self._from_text(value.strip())
        if isinstance(value, bool) and self.value_type is not bool:
            raise ValueError(self.expected)
        parsed = self._adapter.validate_python(value)
        if self.choices and parsed not in self.choices:
            raise ValueError(self.expected)
        if self.low is not None and not self.low <= parsed <= self.high:
            raise ValueError(self.expected)
        return parsed

    def _from_text(self, text: str) -> object:
        """The host's settings page saves whatever an input holds as a string."""
        container = getattr(self.value_type, "__origin__", None)
        if container is list and not text.startswith("["):
            return [part.strip() for part in text.split(",") if part.strip()]
        if container:
            return self._adapter.validate_json(text or "{}")
        return text.lower() if self.choices else text

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        finite: Any = Annotated[float, AllowInfNan(False)]
        return TypeAdapter(finite if self.value_type is float else self.value_type)


@dataclass(frozen=True)
class Feature:
    id: str
    title: str
    purpose: str
    switch: Setting | None = None
    settings: tuple[Setting, ...] = ()
    process_wide: bool = False
    """Reads the global scope only: a project's or profile's value has no effect."""

    @property
    def all_settings(self) -> tuple[Setting, ...]:
        return (self.switch, *self.settings) if self.switch else self.settings


def feature(
    id: str, title: str, purpose: str, switch: Setting | None, *settings: Setting, process_wide: bool = False
) -> Feature:
    return Feature(id, title, purpose, switch, settings, process_wide)


def switch(key: str, default: bool = True) -> Setting:
    return Setting(key, default, "Switches the feature on.")


def seconds(key: str, default: float, help: str, low: float = 0.05, high: float = 86_400) -> Setting:
    return Setting(key, default, help, low, high, kind=float)
