"""What the dashboard polls. Like `stats`, it holds no memory text and touches no disk."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...guards.chain import GuardChain
from ...report.figures import figures
from ...report.last_hour import LastHour
from ...report.progress import progress
from ...report.remedies import remedies

_WORST_FIRST = ("error", "warning", "info")


def overview(
    stats: dict[str, Any], last_hour: LastHour, chains: Sequence[GuardChain], imports: Mapping[str, float]
) -> dict[str, Any]:
    running, live = stats["status"]["state"] != "off", stats["config"]["dashboard_enabled"]
    problems = stats["status"]["problems"] if running else []
    return {
        "verdict": stats["status"]["verdict"],
        "live": live,
        "problems": [
            problem | {"remedies": remedies(problem, stats)}
            for problem in sorted(problems, key=lambda problem: _WORST_FIRST.index(problem["severity"]))
        ],
        "recent": stats["status"]["recent"][::-1],
        "last_hour": last_hour.snapshot(),
        "figures": figures(stats) if running and live else {},
        "ledger": stats["ledger"]["serving"],
        "stores": [{"name": name, **store} for name, store in sorted(stats["stores"].items())],
        "breakers": _breakers(chains),
        "drill": stats["drill"],
        "progress": progress(stats, dict(imports)),
    }


def _breakers(chains: Sequence[GuardChain]) -> list[dict[str, Any]]:
    rows = []
    for chain in chains:
        guards = chain.snapshot()
        for scope, breaker in [("", guards["global"]), *sorted(guards["breakers"].items())]:
            rows.append({"backend": chain.backend.name, "scope": scope, **breaker})
    return rows
