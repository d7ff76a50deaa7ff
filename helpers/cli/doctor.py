"""`doctor`: what is wrong, and which command mends it. It changes nothing."""

import asyncio
import shlex
import shutil
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Literal

from ..core import layers
from ..core.refusals import complaints_about, unknown_keys
from ..hindsight.api.client import Client, Server
from ..hindsight.api.faults import HindsightError, explain
from ..hindsight.workspace import local_port
from ..report import status_file
from ..report.verdict import verdict_of
from ..store.errors import StoreError, plain_errors
from ..store.folder import Folder
from ..store.repair.health import check_files
from .command import Result, command, memories
from .installation import Installation
from .opening import is_locked, rehearsing

LEAST_FREE_BYTES = 100 << 20
SECOND_LOOK_SECONDS = 2
TITLES = {"healthy": "Healthy", "degraded": "Degraded", "attention": "Needs attention", "off": "Off"}


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Literal["ok", "note", "problem"]
    message: str


@command("doctor")
def doctor(installation: Installation) -> Result:
    """Check the stores, settings, disk and Hindsight. Changes nothing."""
    findings = [_plugin(installation), _disk(installation), *_settings(installation)]
    for folder in installation.used_stores():
        findings += _store(installation, folder)
    findings += asyncio.run(_hindsight(installation))
    verdict, reported = _as_the_plugin_sees_it(installation)
    findings += reported
    problems = sum(finding.status == "problem" for finding in findings)
    if verdict is None and findings[0].status == "note":
        verdict = "off"
    elif verdict in (None, "healthy"):  # This may have found what the running plugin has yet to meet.
        verdict = "attention" if problems else "healthy"
    count = f"{problems} problem{'s' * (problems > 1)} found." if problems else "No problems found."
    lines = [f"{finding.status:<8}{finding.subject}: {finding.message}" for finding in findings]
    data = {"verdict": verdict, "findings": [*map(asdict, findings)]}
    return Result([*lines, f"Verdict: {TITLES[verdict]}.", count], data, ok=not problems)


def _as_the_plugin_sees_it(installation: Installation) -> tuple[str | None, list[Finding]]:
    """The verdict and problems of the running plugin. Without one, only those that outlast a restart."""
    saved = status_file.read(installation.usr / "memory_hardening")
    is_live = saved.is_live
    checked = {
        ("settings", str(path.relative_to(installation.root))) for path in installation.config_files.values()
    }
    return saved.verdict if is_live else None, [
        Finding("dashboard", "note" if verdict_of([found]) == "healthy" else "problem", found["message"])
        for found in (saved.problems if is_live else saved.lasting)
        if (found["kind"], found["scope"]) not in checked
    ]


def _plugin(installation: Installation) -> Finding:
    if not (installation.plugin_dir / "plugin.yaml").exists():
        return Finding("plugin", "note", f"Not installed in {installation.root}. `install` adds it.")
    if (installation.plugin_dir / ".toggle-0").exists() or not installation.settings().hardening_enabled:
        return Finding("plugin", "note", "Installed, and switched off in the global scope.")
    return Finding("plugin", "ok", f"Installed in {installation.root}, and on.")


def _disk(installation: Installation) -> Finding:
    free = shutil.disk_usage(installation.usr if installation.usr.exists() else installation.root).free
    if free < LEAST_FREE_BYTES:
        return Finding("disk", "problem", f"Only {free >> 20} MB are free. Make room before saves fail.")
    return Finding("disk", "ok", f"{free >> 20:,} MB are free.")


def _settings(installation: Installation) -> Iterator[Finding]:
    for scope, path in installation.config_files.items():
        where = path.relative_to(installation.root)
        try:
            saved = layers.read_file(path)
        except ValueError as error:
            message = f"{where}: It cannot be read as JSON ({error}), so the defaults apply."
            yield Finding("settings", "problem", message)
            continue
        for complaint in complaints_about(saved):
            yield Finding("settings", "problem", f"{where}: {complaint}")
        for key, meant in unknown_keys(saved).items():
            if not meant:
                yield Finding("settings", "note", f"{where}: {key!r:.100} is not a setting, and is ignored.")
        if scope != layers.GLOBAL and layers.is_full(saved):
            message = "It is a full copy, so no global change reaches it. The settings page can thin it."
            yield Finding("settings", "note", f"{where}: {message}")


def _store(installation: Installation, folder: Folder) -> list[Finding]:
    subject = f"store {folder.name}"
    try:
        if folder.archived.exists():
            return [Finding(subject, "note", "Archived. It comes back when it is next used.")]
        with plain_errors(folder.name):
            check = _check_loaded if is_locked(folder) else _check_resting
            findings = check(installation, folder, subject)
            if installation.pid and any(finding.status == "problem" for finding in findings):
                time.sleep(SECOND_LOOK_SECONDS)  # Files in the middle of a save look damaged.
                findings = check(installation, folder, subject)
    except StoreError as error:
        return [Finding(subject, "problem", str(error))]
    return findings


def _check_loaded(installation: Installation, folder: Folder, subject: str) -> list[Finding]:
    """A ledger that is being written cannot be copied, and its owner checked it when it loaded."""
    health = check_files(folder)
    if health.damage:
        return [Finding(subject, "problem", f"{health.damage}. See the plugin's dashboard.")]
    if health.mass_loss:
        message = (
            f"Almost all memories vanished in change {health.mass_loss}. The dashboard can restore them."
        )
        return [Finding(subject, "problem", message)]
    return [Finding(subject, "ok", f"{_summary(health.memories or 0, health.model)}, in use by Agent Zero.")]


def _check_resting(installation: Installation, folder: Folder, subject: str) -> list[Finding]:
    repair = f"repair --store {shlex.quote(folder.name)}"
    with rehearsing(installation, folder) as opened:
        count, waiting = len(opened.store), opened.store.waiting
        findings = [
            Finding(subject, "note", problem.message)
            if problem.severity == "info"
            else Finding(subject, "problem", f"{problem.message} Run `{repair}{_option_for(problem.kind)}`.")
            for problem in opened.found
        ]
        model = opened.store.status.model
    if folder.head.exists():
        message = f"It was not closed, so stock Agent Zero may lack its last changes until `{repair}`"
        findings.append(Finding(subject, "note", f"{message} or the plugin's next start."))
    if waiting:
        message = f"Waiting for a vector until Agent Zero next loads the store: {memories(waiting)}."
        findings.append(Finding(subject, "note", message))
    if all(finding.status != "problem" for finding in findings):
        findings.insert(0, Finding(subject, "ok", f"{_summary(count, model)}."))
    return findings


def _option_for(problem_kind: str) -> str:
    return " --vanished restore" if problem_kind == "store_mass_loss" else ""


def _summary(count: int, model: object) -> str:
    return f"{memories(count)}, embedded by {model}" if model else memories(count)


async def _hindsight(installation: Installation) -> list[Finding]:
    """Each pair of server and key once, under the first scope that uses it."""
    servers: dict[Server, tuple[str, float]] = {}
    # A project with no settings of its own can still have a key of its own.
    scopes = {("", ""), *installation.config_files, *((name, "") for name in installation.projects())}
    for scope in sorted(scopes):
        if (workspace := installation.workspace(*scope)).is_on:
            subject = " ".join(filter(None, ("hindsight", *scope)))
            limit = workspace.settings.hindsight_bank_config_timeout_seconds
            servers.setdefault(workspace.server, (subject, limit))
    port = None if installation.pid else local_port(installation.settings())
    resting = [server for server in servers if port and server.url == f"http://127.0.0.1:{port}"]
    checks = (_check_server(server, *use) for server, use in servers.items() if server not in resting)
    found = list(await asyncio.gather(*checks))
    if resting:
        found.append(Finding("hindsight", "note", "The local server is checked only while Agent Zero runs."))
    return found or [Finding("hindsight", "note", "Switched off, so it was not checked.")]


async def _check_server(server: Server, subject: str, limit: float) -> Finding:
    client = Client(time.monotonic)
    try:
        version = await client.checked_version(server, limit)
    except HindsightError as error:
        return Finding(subject, "problem", f"{server.url}: {explain(error.fault)}")
    finally:
        await client.close()
    key = "accepts the key" if server.key else "needs no key"
    return Finding(subject, "ok", f"Hindsight {version} answers at {server.url} and {key}.")
