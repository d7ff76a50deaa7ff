"""What mends each kind of problem."""

from collections.abc import Mapping
from functools import partial
from typing import Any

Remedy = dict[str, Any]
"""A button: its `label`, and a `route` with a `body` (and perhaps a question to `confirm`), or a place."""


def remedies(problem: Mapping[str, Any], stats: Mapping[str, Any]) -> list[Remedy]:
    """The likeliest cure first. A kind that is not known here can at least be dismissed."""
    kind, scope = problem["kind"], problem["scope"]
    dismiss = _post("Dismiss", "dashboard", action="dismiss", kind=kind, scope=scope)
    if kind == "store_text_refused":
        first = stats["stores"][scope]["refused_ids"][0]
        return [{"label": "Show the memory", "store": scope, "memory": first}]
    if kind.startswith("store_"):
        return _for_store(kind, scope, dismiss)
    match kind.rpartition("_"):
        case "recall", _, "failing":
            return [{"label": "Show the last recalls", "tab": "recalls"}]
        case "memorize", _, "waiting" | "stuck":
            drop = _post("Drop them", "dashboard", action="drop_queued", store=scope)
            confirm = f"What these conversations said is never memorized in {scope}. This cannot be undone."
            return [_card("memorize_queue"), drop | {"confirm": confirm}]
        case backend, _, "failing" | "refusing":
            retry = _post("Try again now", "dashboard", action="retry", backend=backend, scope=scope)
            return [retry, _card(backend)] if backend in ("hindsight", "reranker") else [retry]
        case backend, _, "held":
            return [_post("Reset the breaker", "dashboard", action="reset", backend=backend, scope=scope)]
        case _, _, "drill":
            return [_post("End the drill", "dashboard", action="end_drill")]
    if kind == "hindsight_migration":
        return [{"label": "Show the store", "store": scope}, dismiss]
    if kind.startswith("hindsight_"):
        return _for_hindsight(kind, scope, stats) or [_card("hindsight"), dismiss]
    if kind.startswith("backup_"):
        return [_post("Back up now", "backups", action="backup"), _card("backup")]
    if kind == "reranker":
        return [_post("Install", "dashboard", action="install_reranker"), _card(kind)]
    if kind == "pins_over_budget":
        return [{"label": "Show the pins", "tab": "memories", "view": "pins"}, _card("pins")]
    if kind == "settings":
        return [{"label": "Show the settings", "invalid_settings": True}]
    return [_card(kind), dismiss] if kind == "file_log" else [dismiss]


def _for_store(kind: str, store: str, dismiss: Remedy) -> list[Remedy]:
    match kind:
        case "store_damaged":
            return [_post("Repair", "dashboard", action="repair", store=store)]
        case "store_read_only" | "store_checkpoint" | "store_write":
            return [_post("Try again now", "dashboard", action="repair", store=store)]
        case "store_waiting" | "store_backfill":
            return [_post("Try again now", "dashboard", action="retry", backend="memory", scope=store)]
        case "store_mass_loss":
            accept = _post("Accept the loss", "stores", action="mass_loss", store=store, restore=False)
            return [
                _post("Bring them back", "stores", action="mass_loss", store=store, restore=True),
                accept | {"confirm": "The memories stay gone. The history can undo this until it expires."},
            ]
        case "store_swap_held":
            accept = _post("Use the new model", "stores", action="swap", store=store, accept=True)
            return [
                accept | {"confirm": "Recall moves to the new model, although it finds other memories."},
                _post("Keep the old model", "stores", action="swap", store=store, accept=False),
            ]
        case "store_folder":
            return [_card("quarantine" if store.startswith("quarantine") else "auto_recover")]
        case "store_no_ledger" | "store_refused" | "store_upgrade":  # The Stores tab cannot manage these.
            return [dismiss]
        case "store_reindex":
            return [{"label": "Show progress", "store": store}]
    return [{"label": "Show the store", "store": store}, dismiss]


def _for_hindsight(kind: str, scope: str, stats: Mapping[str, Any]) -> list[Remedy]:
    outbox, local = _card("hindsight_outbox", "Show the outbox"), _card("hindsight_local")
    match kind:
        case "hindsight_unreachable" | "hindsight_retain_failed" | "hindsight_stuck":
            return [_post("Try again now", "hindsight", action="retry", bank=scope), outbox]
        case "hindsight_parked":
            return [_post("Retry", "hindsight", action="retry", bank=scope, state="parked"), outbox]
        case "hindsight_outbox_full" | "hindsight_outbox_filling":
            return [outbox]
        case "hindsight_bank_ambiguous":
            banks = stats["hindsight"]["undecided_banks"].get(scope, ())
            confirm = {
                "confirm": f"The project {scope} recalls from this bank, and retains to it, from now on."
            }
            choose = partial(_post, route="hindsight", action="choose_bank", project=scope)
            return [choose(f"Use {bank}", bank=bank) | confirm for bank in banks]
        case "hindsight_local" if stats["project_memory"]["local_server"]["state"] == "not_installed":
            install = _post("Install", "project_memory", action="local_install")
            return [install | {"confirm": "This downloads and installs Hindsight, about 1.5 GB."}, local]
        case "hindsight_local":
            return [_post("Start it", "project_memory", action="local_start"), local]
        case "hindsight_neighbour":
            copy = _post("Import its settings", "hindsight", action="import_settings")
            return [copy | {"confirm": "a0hindsight's saved settings replace the Hindsight settings here."}]
    return []


def _post(label: str, route: str, **body: object) -> Remedy:
    return {"label": label, "route": route, "body": body}


def _card(feature: str, label: str = "Show the settings") -> Remedy:
    return {"label": label, "card": feature}
