"""Tells the user of a change that they did not make on the page."""

from collections.abc import Collection, Sequence

from ...core.events import Problem
from ...core.text import head_and_tail
from ...store.records import Record
from .. import notify

PLACE = "Memory health → Memories → Pins"


def announce(title: str, store: str, record: Record, advice: str, place: str = PLACE) -> None:
    """Not an event: it quotes the memory, and no quiet time may swallow it."""
    message = f"Store {store}: “{head_and_tail(' '.join(record.text.split()), 200)}” {advice} under {place}."
    notify.notify(Problem("pin", f"{store}_{record.id}", title, message, "warning", passing=True))


def withdraw(store: str, ids: Collection[str]) -> None:
    notify.blank({f"pin_{store}_{key}" for key in ids}, "It quoted a text that has since been erased.")


def announce_deleted(store: str, records: Sequence[Record], *, undoable: bool) -> None:
    advice = "Undo it in the history of its store, or see what is" if undoable else "See what is"
    for record in records:
        announce("The agent deleted a pinned memory", store, record, f"is gone. {advice} still pinned")
