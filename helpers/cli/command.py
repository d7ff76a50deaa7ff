"""What all commands share: `--a0`, `--json`, how a result is shown, and the exit code."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ..core.outcomes import PlainError
from ..store.records import Record
from .installation import Installation

STORE = click.option("--store", "name", default="default", help="default, a subdir, or projects/NAME.")
DRY_RUN = click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
_ROOT = click.option(
    "--a0", "root", envvar="A0_ROOT", default="/a0", metavar="PATH", help="Agent Zero. [A0_ROOT, then /a0]"
)
_IGNORED_ROOT = click.option("--a0", "root", hidden=True)
_JSON = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
PREVIEW_CHARS = 100


@dataclass
class Result:
    lines: list[str]
    data: dict[str, Any] = field(default_factory=dict)
    ok: bool = True
    to_stderr: bool = False


def command(name: str, *, needs_a0: bool = True) -> Callable[[Callable[..., Result]], click.Command]:
    """The function gets the `Installation` if it needs one, then its own options."""

    def declare(function: Callable[..., Result]) -> click.Command:
        @wraps(function)
        def run(root: str, as_json: bool, **options: Any) -> None:
            try:
                arguments = [_installation(root)] if needs_a0 else []
                result, code = function(*arguments, **options), 0
            except click.ClickException as error:
                result, code = _failure(error.format_message(), as_json), error.exit_code
            except BrokenPipeError:
                raise  # click ends quietly, as `export - | head` should.
            except (PlainError, OSError) as error:
                result, code = _failure(str(error), as_json), 1
            for line in [json.dumps({"ok": result.ok, **result.data})] if as_json else result.lines:
                click.echo(printable(line), err=result.to_stderr)
            raise SystemExit(code or int(not result.ok))

        return click.command(name)((_ROOT if needs_a0 else _IGNORED_ROOT)(_JSON(run)))

    return declare


def typed_path(typed: str) -> Path:
    try:
        return Path(typed).expanduser().resolve()
    except RuntimeError as error:  # An unknown ~user, or links that lead in a circle.
        raise click.UsageError(f"{typed!r:.200} leads nowhere: {error}") from None


def _installation(root: str) -> Installation:
    installation = Installation(typed_path(root))
    if not installation.is_agent_zero:
        raise click.UsageError(
            f"{installation.root} is not an Agent Zero with plugins: it has no plugins/_memory, and no usr/ "
            "with settings or memory. Give --a0 the folder that holds usr/."
        )
    return installation


def _failure(message: str, as_json: bool) -> Result:
    return Result([f"Error: {message}"], {"error": message}, ok=False, to_stderr=not as_json)


def printable(line: str) -> str:
    """A memory or a store's name must not steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def memories(count: int) -> str:
    return f"{count:,} {'memory' if count == 1 else 'memories'}"


def preview(text: str) -> str:
    words = " ".join(text[: 4 * PREVIEW_CHARS].split())
    return words if len(words) <= PREVIEW_CHARS else f"{words[:PREVIEW_CHARS]}..."


def sample(sign: str, records: Sequence[Record], count: int, most: int = 5) -> list[str]:
    """A line for each of the first few, and one for the rest of the `count`."""
    lines = [f"    {sign} {record.id}  {preview(record.text)}" for record in records[:most]]
    return lines + [f"    {sign} and {count - most:,} more"] * (len(records) > most)
