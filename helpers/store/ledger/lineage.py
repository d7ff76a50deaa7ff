"""What a memory said before it was corrected. The caller holds the session's lock."""

from collections.abc import Collection

from ..records import Record, Superseded, to_text
from .session import Session

MOST_EARLIER = 5
MOST_REPLACED = 300
_REPLACEMENTS = (
    "SELECT new.id, old.number, old.id, c.at, c.added FROM changes c"
    " CROSS JOIN versions old ON old.removed = c.id CROSS JOIN versions new ON new.added = c.id"
    " WHERE c.cause IN ('consolidation', 'memorize') AND c.added AND c.removed ORDER BY c.id DESC"
)
_REPLACED_SINCE = (
    "SELECT old.text FROM changes c CROSS JOIN versions old ON old.removed = c.id"
    " WHERE c.at >= ? AND c.cause != 'knowledge' AND c.added AND c.removed ORDER BY c.id DESC LIMIT ?"
)


def replaced_since(session: Session, moment: float) -> list[str]:
    """The newest texts that went in favour of others, by a correction, an edit or an undo."""
    return [to_text(text) for (text,) in session.ledger.db.execute(_REPLACED_SINCE, (moment, MOST_REPLACED))]


def superseded(session: Session, ids: Collection[str]) -> dict[str, list[Superseded]]:
    """By live memory, what it replaced, newest first. What the user forgot or edited away is not among it."""
    replaced: dict[str, list[tuple[int, str, float, int]]] = {}
    for heir, number, key, at, heirs in session.ledger.db.execute(_REPLACEMENTS):
        replaced.setdefault(to_text(heir), []).append((number, to_text(key), at, heirs))

    def earlier(live: Record) -> list[Superseded]:
        found: dict[str, Superseded] = {}
        heirs, seen = [live], {live.id}
        while heirs and len(found) < MOST_EARLIER:
            heir = heirs.pop(0)
            for number, key, at, siblings in replaced.get(heir.id, ()):
                is_anothers = siblings > 1 and heir.metadata.get("updated_from", key) != key
                if key in seen or is_anothers or session.index.slot(key) is not None:
                    continue
                [version] = session.ledger.versions("v.number = ?", number)
                seen.add(key)
                heirs.append(record := version.entry.record())
                if record.text != live.text:
                    found.setdefault(record.text, Superseded(record, at))
        return list(found.values())[:MOST_EARLIER]

    live = (entry.record() for key in ids if key in replaced and (entry := session.index.find(key)))
    return {record.id: found for record in live if (found := earlier(record))}
