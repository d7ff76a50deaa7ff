"""The frozen values that pass from one step of a write to the next."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..store.protocol import WriteRequest
from ..store.records import Record


@dataclass(frozen=True, slots=True)
class Write:
    request: WriteRequest
    by_tool: bool = False
    """The agent called `memory_save`."""
    answers: tuple[Record | int, ...] | None = None
    """Once duplicates are out, for each memory that was given: its stored copy, or its place in `add`."""
    stored: tuple[Record, ...] = ()
    """After the commit, one for each memory that was given."""
    notes: tuple[str, ...] = ()
    """For the tool's result."""


@dataclass(frozen=True, slots=True)
class Forget:
    query: str
    threshold: float
    filter: str = ""
    include_exact: bool = False
    cascade: bool = False
    confirm: str = ""
    """The code with which the agent repeats a forget that was held back."""
    by_agent: bool = False
    """It comes from a tool call, so somebody reads the answer and can confirm."""
    named: Sequence[str] = ()
    """The ids that were given, and those of the memories whose whole text was."""
    matches: tuple[Record, ...] = ()
    """What goes. After the last step, what went."""
    similar: tuple[Record, ...] = ()
    """What stays unless it is confirmed."""
    derived: tuple[Record, ...] = ()
    """Their metadata names what goes. An agent is only shown them."""
    notes: tuple[str, ...] = ()
