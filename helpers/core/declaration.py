"""How a feature declares itself. Validation, defaults and the settings reference derive from this."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, get_args, get_origin

from pydantic import AllowInfNan, TypeAdapter, ValidationError

ALWAYS_ON = None
"""In the place of a feature's switch."""


class Invalid(ValueError):
    """Its text points at the fault inside a list or a mapping, and is empty for a single value."""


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
    def is_address(self) -> bool:
        return self.key.endswith("_url")

    @property
    def expected(self) -> str:
        """What a valid value looks like, in words."""
        if self.choices:
            return "one of " + ", ".join(choice or '""' for choice in self.choices)
        if self.is_address:
            return "an http or https address, such as http://192.168.1.20:8888"
        name = _in_words(self.value_type)
        return name if self.low is None else f"{name} from {self.low:,.10g} to {self.high:,.10g}"

    def parse(self, value: object) -> Any:
        """The saved `value` as its declared type. Raises `Invalid`."""
        if isinstance(value, bool) and self.value_type is not bool:
            raise Invalid
        try:
            parsed = self._adapter.validate_python(
                self._from_text(value.strip()) if isinstance(value, str) else value
            )
        except ValidationError as error:
            raise Invalid(_fault(error)) from None
        if self.choices and parsed not in self.choices:
            raise Invalid
        if self.low is not None and not self.low <= parsed <= self.high:
            raise Invalid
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


def _in_words(kind: Any) -> str:
    container, parts = get_origin(kind) or kind, get_args(kind)
    if container is list:
        return f"a list of {', '.join(get_args(parts[0])) or 'texts'}" if parts else "a list"
    if container is dict:
        example = '"text"' if parts[1:] == (str,) else '{"key": "value"}'
        return f'a JSON mapping, such as {{"name": {example}}}'
    return {bool: "true or false", int: "a whole number", float: "a number", str: "text"}[container]


def _fault(error: ValidationError) -> str:
    """Quotes no value but a word that should have been one of a few, since a value may be a key."""
    first = error.errors()[0]
    if first["type"] == "literal_error":
        return f"{first['input']!r:.60} is not allowed."
    if first["type"] == "json_invalid":
        return f"{first['msg']}."
    if not first["loc"]:
        return ""
    place = first["loc"][0]
    return f"The entry {place + 1 if isinstance(place, int) else place!r:.60} is of the wrong kind."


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
