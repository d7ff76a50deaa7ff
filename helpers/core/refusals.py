"""What is wrong with settings, in words for whoever typed them."""

from collections.abc import Mapping
from difflib import get_close_matches

from .address import Address
from .declaration import Invalid
from .features import SETTINGS
from .settings import is_emptied, resolve

RETIRED = ("adaptive_interval_", "dashboard_refresh_sec", "dashboard_max_points")
"""How the keys begin that only older releases knew."""
TYPO_LIKENESS = 0.8


def refusals(values: Mapping[str, object]) -> dict[str, str]:
    """By key, why a value is refused and what is allowed."""
    found = {}
    for key, value in values.items():
        if (setting := SETTINGS.get(key)) and not is_emptied(value, setting.value_type):
            try:
                setting.parse(value)
            except Invalid as error:
                found[key] = f"{error} Must be {setting.expected}.".lstrip()
    return found | bad_addresses(values)


def complaints_about(saved: Mapping[str, object]) -> list[str]:
    """All that is wrong in a settings file, as `doctor` and the dashboard both say it."""
    return [
        *resolve(saved)[1],
        *(f"{key}: {why}" for key, why in bad_addresses(saved).items()),
        *(
            f"{key!r:.100} is not a setting, and is ignored. Did you mean {meant}? Correct it in the file."
            for key, meant in unknown_keys(saved).items()
            if meant
        ),
    ]


def bad_addresses(values: Mapping[str, object]) -> dict[str, str]:
    """Apart from `resolve`, whose fallback would send memories to a server that nobody named."""
    return {
        key: f"{flaw} Must be {setting.expected}."
        for key, value in values.items()
        if (setting := SETTINGS.get(key)) and setting.is_address and isinstance(value, str)
        if (value.strip() or setting.default) and (flaw := Address.of(value.strip()).flaw)
    }


def unknown_keys(values: Mapping[str, object]) -> dict[str, str | None]:
    """Each key that no release has had, with the real one that it looks like."""
    return {key: _meant(key) for key in values if key not in SETTINGS and not key.startswith(RETIRED)}


def _meant(key: str) -> str | None:
    plain = key[:100].strip().lower()
    if f"hindsight_{plain}" in SETTINGS:
        return f"hindsight_{plain}"
    return next(iter(get_close_matches(plain, SETTINGS, 1, TYPO_LIKENESS)), None)
