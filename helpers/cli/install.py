"""`install`: copy the plugin from the wheel or the checkout into an Agent Zero."""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from ..core.release import ROOT, VERSION
from .command import DRY_RUN, Result, command
from .installation import Installation

# The same as the package data in pyproject.toml.
FOLDERS = ("api", "docs", "extensions", "helpers", "monitoring", "prompts", "tools", "webui")
FILES = ("*.md", "LICENSE", "default_config.yaml", "execute.py", "hooks.py", "plugin.yaml")
NOT_SHIPPED = shutil.ignore_patterns("__pycache__", "*.token")
TOKENS = "monitoring/*.token"


def shipped_parts() -> list[Path]:
    return [path for pattern in (*FOLDERS, *FILES) for path in ROOT.glob(pattern)]


@command("install")
@DRY_RUN
def install(installation: Installation, dry_run: bool) -> Result:
    """Install or update the plugin. Saved settings and toggles are kept."""
    target = installation.plugin_dir.resolve()
    if target == ROOT:
        raise click.ClickException(f"This command runs from {target}, so that copy is the installed one.")
    if (target / ".git").exists():
        raise click.ClickException(
            f"{target} is a git clone. Update it with git or in Agent Zero's plugin list, or move its .git "
            "folder away to install over it."
        )
    parts = shipped_parts()
    ours = {*FOLDERS, "__pycache__", *(path.name for path in parts)}
    kept = sorted(path for path in target.glob("*") if path.name not in ours)
    kept += sorted(target.glob(TOKENS))
    names = [path.relative_to(target).as_posix() for path in kept]
    if not dry_run:
        _swap_in(target, parts, names)
    lines = [f"{'Would install' if dry_run else 'Installed'} Memory Hardening {VERSION} in {target}."]
    if kept:
        lines.append(f"Kept: {', '.join(names)}.")
    if not dry_run:
        lines.append(
            "Restart Agent Zero. For Prometheus, then press Install on the plugin's Prometheus card."
        )
    data = {"version": VERSION, "path": str(target), "kept": names}
    return Result(lines, {"dry_run": dry_run, **data})


def _swap_in(target: Path, parts: list[Path], kept: list[str]) -> None:
    """Replaces the folder whole: an extension left over from an older version would still be run."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".installing-") as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        for part in parts:
            copy(part, new / part.name, NOT_SHIPPED)
        for name in kept:
            copy(target / name, new / name)
        try:
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)


def copy(source: Path, target: Path, ignore: Callable[[str, list[str]], set[str]] | None = None) -> None:
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True, ignore=ignore)
    else:
        shutil.copy2(source, target, follow_symlinks=False)
