"""Arguments as models and scripts send them: numbers, booleans and lists may all arrive as text."""

from collections.abc import Mapping
from typing import Any

from ..core.declaration import Setting
from ..core.outcomes import PlainError
from ..core.text import well_formed


class Arguments:
    def __init__(self, given: Mapping[str, object]) -> None:
        self._given = given

    def get(self, name: str, default: Any, *limits: float, **rule: Any) -> Any:
        """`limits` and `rule` are those of a `Setting`. An empty value counts as absent."""
        value = self._given.get(name)
        if value is None or (isinstance(value, str) and not value.strip()):
            return default
        setting = Setting(name, default, "", *limits, **rule)  # type: ignore[arg-type]
        try:
            return setting.parse(well_formed(value) if isinstance(value, str) else value)
        except ValueError:
            raise PlainError(f"`{name}` must be {setting.expected}") from None

    def text(self, name: str, **rule: Any) -> str:
        if not (value := self.get(name, "", **rule)):
            raise PlainError(f"`{name}` is required")
        return str(value)

    def several(self, name: str, choices: tuple[str, ...]) -> list[str]:
        values: list[str] = self.get(name, [], kind=list[str])
        if not set(values) <= set(choices):
            raise PlainError(f"`{name}` must be a list of {', '.join(choices)}")
        return values
