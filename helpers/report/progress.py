"""Long work as the dashboard's progress bars, by store and by feature."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Bar = dict[str, Any]


def progress(stats: Mapping[str, Any], imports: Mapping[str, float]) -> dict[str, dict[str, list[Bar]]]:
    """`imports` is the share of each store's import that has been read."""
    stores = defaultdict(list, {name: [*_of_store(store)] for name, store in stats["stores"].items()})
    for name, share in imports.items():
        stores[name].append(_bar("import", "Reading the import", share))
    project = stats.get("project_memory", {})
    for migration in project.get("migrations", {}).values():
        stores[migration["store"]].append(_of_migration(migration))
    history = [
        _bar(bank, f"{bank}: {of['stored']:,} of {of['total']:,} stored", of["stored"] / (of["total"] or 1))
        for bank, of in project.get("ingestion", {}).items()
        if not of["complete"]
    ]
    features = {"hindsight_git": history}
    if (local := project.get("local_server")) and local["message"]:
        features["hindsight_local"] = [_of_local_server(local, stats["status"]["recent"])]
    if not stats["metrics"]["library"]:
        busy = stats["metrics"]["installing"]
        label = (
            "Installing prometheus-client." if busy else "prometheus-client is missing: metrics answers 503."
        )
        features["metrics"] = [_bar("library", label, None, running=busy)]
    if (reranker := stats.get("reranker")) and reranker["message"]:
        busy = reranker["state"] in ("installing", "loading")
        features["reranker"] = [_bar("model", reranker["message"], None, running=busy)]
    return {"stores": stores, "features": features}


def _of_store(store: Mapping[str, Any]) -> Iterator[Bar]:
    if (reindex := store["reindex"]) and reindex["phase"] == "running":
        done, total = reindex["done"], reindex["total"]
        yield _bar("reindex", f"Re-indexed {done:,} of {total:,}", done / (total or 1))
    if waiting := store["waiting_for_vectors"]:
        yield _bar("vectors", f"Still to embed: {waiting:,}", 1 - waiting / (store["memories"] or waiting))


def _of_local_server(local: Mapping[str, Any], notices: Sequence[Mapping[str, Any]]) -> Bar:
    """The server's own state forgets within seconds why an installation failed."""
    failures = [notice["message"] for notice in notices if notice["kind"] == "hindsight_local_install"]
    failed = failures and local["state"] == "not_installed"
    label = f"Not installed. {failures[-1]}" if failed else local["message"]
    return _bar("server", label, None, running=local["state"] in ("installing", "starting"))


def _of_migration(migration: Mapping[str, Any]) -> Bar:
    state, total, remaining = migration["state"], migration["total"], migration["remaining"]
    if migration["dry_run"] and state == "done":
        label = "A migration to {bank} would copy {remaining:,}; {already:,} are there already."
    else:
        label = (
            "Migration to {bank} {state}: {copied:,} copied, {already:,} already there, {failed:,} failed."
        )
    label = f"{label.format_map(migration)} {migration['error'] or ''}".rstrip()
    return _bar("migration", label, 1 - remaining / total if total else None, running=state == "running")


def _bar(name: str, label: str, share: float | None, *, running: bool = True) -> Bar:
    return {"id": name, "label": label, "share": share, "running": running}
