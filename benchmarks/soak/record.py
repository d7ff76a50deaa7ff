"""Everything that a run saw. The verdict is a function of this alone."""

import re
from typing import Literal

from pydantic import BaseModel

MARK = re.compile(r"\bp\d\d[qafsn]\d+\b")
"""A project, a kind of text (question, answer, fact, save, note) and a turn's number, as in `p07s123`."""


def project_of(mark):
    return mark[:3]


def kind_of(mark):
    return mark[3]


class Turn(BaseModel):
    number: int
    project: str
    chat: str
    started: float = 0.0
    ended: float = 0.0
    has_fact: bool = False
    tool: str = ""
    target: str = ""
    """The mark of the memory that the tool is to delete."""
    result: str = ""
    """What the agent was told of its tool, if the turn got that far."""
    answered: bool = False
    error: str = ""
    retained: bool = False
    """The chat log said that the turn is queued for Hindsight."""
    seen: set[str] = set()
    """The marks in its prompts."""

    def mark(self, kind):
        return f"{self.project}{kind}{self.number}"

    @property
    def saved_id(self):
        found = re.search(r"Memory saved with id (\w+)", self.result)
        return found[1] if found else None

    @property
    def deleted_count(self):
        found = re.search(r"memories_deleted\W+(\d+)", self.result)
        return int(found[1]) if found else None

    @property
    def noted(self):
        return "Queued for" in self.result

    @property
    def writes(self):
        return self.tool in ("memory_save", "memory_delete", "hindsight_retain")

    @property
    def refused(self):
        return self.writes and not (self.saved_id or self.deleted_count is not None or self.noted)


class Fault(BaseModel, ser_json_inf_nan="constants"):
    part: Literal["embedder", "utility model", "Hindsight", "disk", "host"]
    how: str
    started: float
    ended: float = float("inf")
    memorizing: set[str] = set()
    """For a kill or a toggle: the questions of the turns whose memorize jobs had not ended."""
    queued: set[str] = set()
    """For a kill or a toggle: the facts in the retry queue's files."""
    in_ram: set[str] = set()
    """For a kill: the facts, questions and answers that waited in RAM for the disk."""

    def overlaps(self, turn):
        return turn.started <= self.ended and self.started <= turn.ended

    def meets_job_of(self, turn):
        return self.overlaps(turn) or turn.mark("q") in self.memorizing


class Memory(BaseModel):
    project: str
    text: str
    id: str = ""
    own_vector: bool = True


class Document(Memory):
    is_handoff: bool = False


class Census(BaseModel):
    threads: list[str]
    native_threads: int
    """Those of FAISS and other libraries too."""
    descriptors: list[str]
    megabytes: float
    allocated_megabytes: float = 0
    """What `malloc` has handed out and not got back."""
    blocks: int = 0
    """Python's small objects, which have an allocator of their own."""
    objects: dict[str, int] = {}
    """By type, to say what has grown."""


class Record(BaseModel):
    minutes: float
    seed: int
    turns: list[Turn] = []
    faults: list[Fault] = []
    merges: dict[str, set[str]] = {}
    """By merged text, the ids that the utility model said it replaces."""
    censuses: list[Census] = []
    """At the start and the end of the second half."""
    stores: dict[str, list[Memory]] = {}
    """By who read them: the plugin, and stock after a switch-off."""
    banks: list[Document] = []

    def shown_other_chats(self):
        """The turns in whose prompts memory put something from another chat."""
        chat_of = {turn.number: turn.chat for turn in self.turns}
        return [turn for turn in self.turns if any(chat_of.get(int(m[4:])) != turn.chat for m in turn.seen)]

    def of_host(self, how):
        return [fault for fault in self.faults if (fault.part, fault.how) == ("host", how)]
