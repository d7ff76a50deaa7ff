"""Keeping `knowledge_import.json` true, so that the host imports each file once and again when it is lost.

An entry whose checksum is blank makes the host delete the entry's ids and import the file afresh.
"""

import json
from typing import Any

from ..folder import MANIFEST, Folder, stamp
from ..ledger.session import Session
from ..records import to_text

Manifest = dict[str, dict[str, Any]]


def read(folder: Folder) -> Manifest | None:
    """None when the host could not use the file."""
    path = folder.path / MANIFEST
    try:
        manifest: Manifest = json.loads(path.read_bytes().decode()) if stamp(path) else {}
        usable = all(type(key) is str for entry in manifest.values() for key in entry.get("ids", ()))
    except (AttributeError, TypeError, ValueError):
        return None
    return manifest if usable else None


def reconcile(session: Session, *, after_loss: bool) -> None:
    """Without `after_loss`, an imported memory that is gone was deleted on purpose, and stays gone."""
    folder, index, found = session.folder, session.index, read(session.folder)
    manifest = json.loads(json.dumps(found or {}))
    listed = {key for entry in manifest.values() for key in entry.get("ids", ())}
    for entry in manifest.values():
        if after_loss and any(index.slot(key) is None for key in entry.get("ids", ())):
            entry["checksum"] = ""
    unlisted = _imported(session) if found else _looking_imported(session)
    for key in unlisted:
        if key not in listed and (memory := index.find(key)):
            source = memory.record().metadata.get("source_path")
            if isinstance(source, str):
                entry = manifest.setdefault(source, {"file": source})
                entry.setdefault("ids", []).append(key)
                entry["checksum"] = ""
    if manifest != found:
        folder.replace(folder.path / MANIFEST, json.dumps(manifest).encode())
        session.env.count("knowledge_reconciled")


def _imported(session: Session) -> list[str]:
    rows = session.ledger.db.execute(
        "SELECT v.id FROM changes c CROSS JOIN versions v ON v.added = c.id"
        " WHERE c.cause = 'knowledge' AND v.removed IS NULL"
    )
    return [to_text(key) for (key,) in rows]


def _looking_imported(session: Session) -> list[str]:
    """For a lost manifest. A consolidated memory inherits the mark of its source but is no copy of it."""
    return session.index.ids_with_metadata('"knowledge_source":true', without='"consolidation_action"')
