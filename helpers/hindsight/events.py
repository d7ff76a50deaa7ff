"""What the Hindsight backend adds to the event stream."""

from dataclasses import dataclass

from ..core.events import Event


@dataclass(frozen=True, slots=True)
class Activity(Event):
    """One outcome, for the chat log and the file log."""

    action: str
    """recall, reflect, retain or set_up."""
    outcome: str
    """An `Outcome`, late for a recall, or held, queued, stored, retrying or parked for a retain."""
    bank: str
    chat: str = ""
    seconds: float = 0.0
    items: int = 0
    chars_sent: int = 0
    chars_received: int = 0
    detail: str = ""
    ids: tuple[int, ...] = ()
    """Of the outbox items concerned."""
