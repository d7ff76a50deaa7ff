"""What the host's settings page is shown. It reads saved files raw."""

import re
from collections.abc import Mapping
from typing import Any

from ...core.address import Address, hide_credentials
from ...core.features import SETTINGS
from ...core.settings import MASK, resolve
from ...host import a0
from .keys import SECRET_KEYS, masked


def show(data: dict[str, Any]) -> None:
    """Rework the answer to the page's `get_config`: defaults merged in, values typed, secrets masked."""
    if data["args"][-1].get("plugin_name") != a0.NAME:
        return
    result, error = data["result"], data["exception"]
    if isinstance(result, dict) and isinstance(result.get("data"), dict):
        result["data"] = hide_credentials(_merged(result["data"]), MASK)
    elif isinstance(error, ValueError) or isinstance(result, dict):
        cause = error or "it must hold one JSON object"
        message = (
            f"The settings file cannot be read ({cause}). Mend it, or Save to replace it with these values."
        )
        data.update(exception=None, result={"ok": False, "error": message})


def _merged(saved: Mapping[str, Any]) -> dict[str, Any]:
    """An invalid value stays as it is, so that its owner sees and mends it."""
    invalid = {key: MASK if key in SECRET_KEYS else saved[key] for key in complaints(saved)}
    values = vars(resolve(saved)[0])
    return {**saved, **values, **{key: masked(values[key]) for key in SECRET_KEYS}, **invalid}


def misplaced_keys(values: Mapping[str, Any]) -> dict[str, str]:
    """By key, the plain settings that hold a credential, which would be saved as it is."""
    address, overrides = (str(values.get(f"hindsight_{key}")) for key in ("base_url", "bank_overrides"))
    typed = Address.of(address)
    misplaced = {
        "hindsight_base_url": typed != typed.hidden(MASK),
        "hindsight_bank_overrides": re.search(r"api_?key['\"]\s*:", overrides),
    }
    advice = "Must not hold a key or password. Type it in the API key field of the Hindsight card."
    return {key: advice for key, found in misplaced.items() if found}


def complaints(values: Mapping[str, Any]) -> dict[str, str]:
    """By key, what each invalid value must be."""
    return {key: f"Must be {SETTINGS[key].expected}." for key in values if resolve({key: values[key]})[1]}
