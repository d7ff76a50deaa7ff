"""Which version this code is, and which one the folder holds now."""

from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
MANIFEST = ROOT / "plugin.yaml"


def version_on_disk() -> str | None:
    """None while the folder is being replaced or removed."""
    try:
        return str(yaml.safe_load(MANIFEST.read_bytes())["version"])
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return None


VERSION = version_on_disk()
"""As of the import, so of the code that runs."""
