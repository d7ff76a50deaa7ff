"""What the dashboard polls. Like `stats`, it holds no memory text and touches no disk."""

from typing import TYPE_CHECKING, Any

from ...report.figures import figures
from ...report.progress import progress
from ...report.remedies import remedies, verdict

if TYPE_CHECKING:
    from . import DashboardArea

_WORST_FIRST = ("error", "warning", "info")


def overview(area: "DashboardArea") -> dict[str, Any]:
    stats, running = area.plugin.stats(), area.plugin.running
    problems = stats["status"]["problems"] if running else []
    return {
        "verdict": verdict(running, problems),
        "live": area.live,
        "problems": [
            problem | {"remedies": remedies(problem, stats)}
            for problem in sorted(problems, key=lambda problem: _WORST_FIRST.index(problem["severity"]))
        ],
        "recent": stats["status"]["recent"][::-1],
        "last_hour": area.last_hour.snapshot(),
        "figures": figures(stats) if running and area.live else {},
        "ledger": stats["ledger"]["serving"],
        "stores": [{"name": name, **store} for name, store in sorted(stats["stores"].items())],
        "breakers": _breakers(area),
        "drill": stats["drill"],
        "progress": progress(stats, area.transfers.imports.copy()),
    }


def _breakers(area: "DashboardArea") -> list[dict[str, Any]]:
    rows = []
    for pipeline in area.runtime.pipelines:
        guards = pipeline.snapshot()
        for scope, breaker in [("", guards["global"]), *sorted(guards["breakers"].items())]:
            rows.append({"backend": pipeline.backend.name, "scope": scope, **breaker})
    return rows
