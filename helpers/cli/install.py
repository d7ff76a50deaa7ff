"""`install`: copy the plugin from the wheel or the checkout into an Agent Zero."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import yaml

from .command import DRY_RUN, Result, command
from .installation import Installation

SOURCE = Path(__file__).resolve().parents[2]
# The same as the package data in pyproject.toml.
FOLDERS = ("api", "docs", "extensions", "helpers", "monitoring", "prompts", "tools", "webui")
FILES = ("*.md", "LICENSE", "default_config.yaml", "execute.py", "hooks.py", "plugin.yaml")


@command("install")
@DRY_RUN
def install(installation: Installation, dry_run: bool) -> Result:
    """Install or update the plugin. Saved settings and toggles are kept."""
    target = installation.plugin_dir.resolve()
    if target == SOURCE:
        raise click.ClickException(f"This command runs from {target}, so that copy is the installed one.")
    if (target / ".git").exists():
        raise click.ClickException(
            f"{target} is a git clone. Update it with git or in Agent Zero's plugin list, or move its .git "
            "folder away to install over it."
        )
    version = yaml.safe_load((SOURCE / "plugin.yaml").read_bytes())["version"]
    parts = [path for pattern in (*FOLDERS, *FILES) for path in SOURCE.glob(pattern)]
    ours = {*FOLDERS, "__pycache__", *(path.name for path in parts)}
    kept = sorted(path for path in target.glob("*") if path.name not in ours)
    if not dry_run:
        _swap_in(target, parts + kept)
    lines = [f"{'Would install' if dry_run else 'Installed'} Memory Hardening {version} in {target}."]
    if kept:
        lines.append(f"Kept: {', '.join(path.name for path in kept)}.")
    if not dry_run:
        lines.append(
            "Restart Agent Zero. For Prometheus, then press Install on the plugin's Prometheus card."
        )
    data = {"version": version, "path": str(target), "kept": [path.name for path in kept]}
    return Result(lines, {"dry_run": dry_run, **data})


def _swap_in(target: Path, parts: list[Path]) -> None:
    """Replaces the folder whole: an extension left over from an older version would still be run."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".installing-") as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        for part in parts:
            if part.is_dir() and not part.is_symlink():
                shutil.copytree(part, new / part.name, True, shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy2(part, new, follow_symlinks=False)
        try:
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
