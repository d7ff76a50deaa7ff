"""What the plugin's Execute button does."""

from pathlib import Path

import click

from ..core.outcomes import PlainError
from ..report.metrics_library import Library
from .installation import Installation
from .main import main


def press(root: Path) -> None:
    """Runs `doctor`, whose exit code stands, and then installs prometheus-client if it is missing."""
    installation = Installation(root)
    try:
        main(["doctor", "--a0", str(root)])
    finally:
        if installation.is_agent_zero and installation.settings().metrics_enabled:
            try:
                click.echo(Library(installation.data_dir).install())
            except PlainError as error:
                click.echo(error)
