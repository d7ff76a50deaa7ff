import asyncio
import inspect
import json
import shutil
import threading
import time
from pathlib import Path

import yaml

from helpers import cache, modules, projects
from helpers.extension import extensible
from helpers.files import ROOT

ROOTS = (ROOT / "usr" / "plugins", ROOT / "plugins")


def find_plugin_dir(name):
    return next((str(root / name) for root in ROOTS if (root / name / "plugin.yaml").exists()), None)


def determine_plugin_asset_path(name, project_name, agent_profile, *parts):
    scope = Path(projects.get_project_meta(project_name)) if project_name else ROOT / "usr"
    return str(scope.joinpath(*(["agents", agent_profile] if agent_profile else []), "plugins", name, *parts))


def _scopes(name, project, profile):
    """(project, profile, folder), the most specific first."""
    for scope in dict.fromkeys([(project, profile), (project, ""), ("", profile), ("", "")]):
        yield *scope, Path(determine_plugin_asset_path(name, *scope))
    yield "", "", ROOT / "plugins" / name


def _scope_of(agent):
    return (
        (projects.get_context_project_name(agent.context) or "", agent.config.profile) if agent else ("", "")
    )


def get_enabled_plugins(agent):
    def enabled(name):
        on = True
        for _, _, folder in reversed(list(_scopes(name, *_scope_of(agent)))):
            on = not (folder / ".toggle-0").exists() if on else (folder / ".toggle-1").exists()
        return on

    def gather():
        names = {manifest.parent.name for root in ROOTS for manifest in root.glob("*/plugin.yaml")}
        return sorted(filter(enabled, names))

    return cache.remember("enabled_plugins(plugins)", cache.determine_cache_key(agent), gather)


def search_paths(agent, *parts):
    """Where a prompt, tool or extension point exists, the overriding place first."""
    bases = [ROOT / "usr", *filter(None, map(find_plugin_dir, get_enabled_plugins(agent))), ROOT]
    return [path for base in bases if (path := Path(base, *parts)).exists()]


def find_plugin_asset(plugin_name, *parts, project_name="", agent_profile=""):
    for project, profile, folder in _scopes(plugin_name, project_name, agent_profile):
        if (path := folder.joinpath(*parts)).exists():
            return {"path": str(path), "project_name": project, "agent_profile": profile}
    return None


@extensible
def get_plugin_config(plugin_name, agent=None, project_name=None, agent_profile=None):
    project, profile = _scope_of(agent)
    scope = {"project_name": project_name or project, "agent_profile": agent_profile or profile}
    if saved := find_plugin_asset(plugin_name, "config.json", **scope):
        config = json.loads(Path(saved["path"]).read_text())
    elif defaults := find_plugin_asset(plugin_name, "default_config.yaml"):
        config = yaml.safe_load(Path(defaults["path"]).read_text())
    else:
        return None
    return call_plugin_hook(plugin_name, "get_plugin_config", config, agent=agent, **scope)


@extensible
def save_plugin_config(plugin_name, project_name, agent_profile, settings):
    scope = {"project_name": project_name, "agent_profile": agent_profile}
    settings = call_plugin_hook(plugin_name, "save_plugin_config", settings, settings=settings, **scope)
    if settings is not None:
        path = Path(determine_plugin_asset_path(plugin_name, project_name, agent_profile, "config.json"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))


def call_plugin_hook(plugin_name, hook_name, default=None, **kwargs):
    def load():
        asset = find_plugin_asset(plugin_name, "hooks.py")
        return asset and modules.load_file(Path(asset["path"]))

    if not (hook := getattr(cache.remember("plugin_hooks(plugins)", plugin_name, load), hook_name, None)):
        return default
    wanted = inspect.getfullargspec(hook)
    offered = {"default": default, **kwargs}
    result = hook(
        **{k: v for k, v in offered.items() if wanted.varkw or k in wanted.args + wanted.kwonlyargs}
    )
    return asyncio.run(result) if inspect.iscoroutine(result) else result


@extensible
def toggle_plugin(plugin_name, enabled, project_name="", agent_profile=""):
    folder = Path(determine_plugin_asset_path(plugin_name, project_name, agent_profile))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f".toggle-{int(not enabled)}").unlink(missing_ok=True)
    (folder / f".toggle-{int(enabled)}").touch()
    after_plugin_change([plugin_name])


@extensible
def after_plugin_change(plugin_names=None, python_change=False):
    for area in ("*(plugins)*", "*(extensions)*", "*(api)*"):
        cache.clear(area)
    if python_change:
        for name in plugin_names:
            modules.purge_namespace("plugins" if name.startswith("_") else "usr.plugins")


@extensible
def uninstall_plugin(plugin_name):
    call_plugin_hook(plugin_name, "uninstall")
    shutil.rmtree(find_plugin_dir(plugin_name))
    after_plugin_change([plugin_name], python_change=True)


def watch_toggles():
    """Like the host's file watchdog, this also repeats a change that `toggle_plugin` has announced."""

    def toggles():
        # With their times, or a switch and its reversal between two looks would pass unseen.
        return {(path, path.stat().st_mtime_ns) for path in ROOTS[0].glob("*/.toggle-[01]")}

    def watch(known):
        while True:
            time.sleep(0.1)
            try:
                present = toggles()
            except FileNotFoundError:  # A plugin is being deleted.
                continue
            if present != known:
                after_plugin_change(
                    sorted({path.parent.name for path, _ in present ^ known}), python_change=False
                )
                known = present

    threading.Thread(target=watch, args=(toggles(),), name="Watchdog", daemon=True).start()
