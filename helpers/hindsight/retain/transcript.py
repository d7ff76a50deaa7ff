"""How the parts of a turn read once they are retained."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..recall.block import without_blocks
from ..recall.query import REDACTION_MARGIN
from ..workspace import Workspace

COLLAPSED = "[collapsed]"
RECALLED = "[recalled]"
SHORTEST_ECHO = 20
GAP = "\n\n"
# What memory_load, our block and native recall put before a memory's own text.
_LABEL = re.compile(r"^(?:Content: |- (?:\([\d-]{10}\) )?)?(?:\[from [^\]]{1,300}\] )?")
_MEMORY_TOOL = r"(?:memory|memory_(?:load|save|delete|forget)|hindsight_\w+)"


@dataclass(frozen=True, slots=True)
class Line:
    speaker: str
    text: str
    is_tool_result: bool = False
    recalled: frozenset[str] = frozenset()
    """What either backend had put before the model by then."""


def carries_memories(tool: str, result: str) -> bool:
    """The tool `parallel` returns the results of other tools."""
    if tool == "parallel":
        return bool(re.search(rf'"tool_name": ?"{_MEMORY_TOOL}"', result))
    return bool(re.fullmatch(_MEMORY_TOOL, tool))


def statements(recalled: str) -> set[str]:
    """The lines of recalled text that are long enough to be recognised when they are repeated."""
    lines = (_LABEL.sub("", line) for line in recalled.splitlines())
    return {line for text in lines if len(line := text.strip().rstrip(".")) >= SHORTEST_ECHO}


def written(line: Line, workspace: Workspace) -> str:
    """The text of `line`, redacted, and without reasoning or anything that memory itself supplied."""
    settings = workspace.settings
    text = without_blocks(line.text).strip()
    collapses = settings.hindsight_retain_policy_enabled and settings.hindsight_retain_strip_tool_results
    limit = settings.hindsight_retain_max_tool_result_chars if line.is_tool_result and collapses else None
    if limit is not None:
        text = text[: limit + REDACTION_MARGIN]
    text = workspace.clean(text)  # First: a recalled line may be what marks the next as a secret.
    for statement in sorted(line.recalled, key=len, reverse=True):
        if statement in text:
            # Only as a whole sentence. One that goes on may be correcting the memory.
            text = re.sub(
                rf"(?m)(?<!\w){re.escape(statement)}(?=[.!]?[\"'*]*(?:$|(?<=[.!\"*]) ))", RECALLED, text
            )
    return f"{text[:limit]} {COLLAPSED}".lstrip() if limit is not None and len(text) > limit else text


def without_reasoning(answer: str) -> str:
    return re.sub(r"(?s)\A\s*<(think|thinking|reasoning)>.*?</\1>", "", answer)


def split(text: str, limit: int, label: str = "") -> Iterator[str]:
    """Pieces of at most `limit` characters, each under `label`, cut at the widest gap that is near."""
    room, start = limit - len(label), 0
    while len(text) - start > room:
        gaps = (text.rfind(gap, start + room // 2, start + room) for gap in (GAP, "\n", " "))
        end = next((gap + 1 for gap in gaps if gap > 0), start + room)
        if piece := text[start:end].strip():
            yield label + piece
        start = end
    if piece := text[start:].strip():
        yield label + piece


def pack(pieces: Iterable[str], limit: int) -> list[str]:
    """Join neighbours for as long as they fit."""
    packed: list[str] = []
    for piece in pieces:
        if packed and len(packed[-1]) + len(GAP) + len(piece) <= limit:
            packed[-1] += GAP + piece
        else:
            packed.append(piece)
    return packed
