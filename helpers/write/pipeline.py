"""The steps of a write and of a forget, in order. One that names a hot patch runs only where that is on."""

from dataclasses import replace

from ..steps import Ports, Step
from . import consolidation, duplicates, forget, prepare, reserved
from .data import Forget, Write


async def commit(write: Write, ports: Ports) -> Write:
    added = await ports.store.write(write.request)
    if write.answers is None:
        return replace(write, stored=tuple(added))
    return replace(write, stored=tuple(added[one] if isinstance(one, int) else one for one in write.answers))


WRITE: tuple[Step[Write], ...] = (
    Step(prepare.repair_text),
    Step(prepare.name_area, "tool_arguments"),
    Step(prepare.make_plain, "plain_metadata"),
    Step(prepare.mask, "secret_masking"),
    Step(reserved.strip_new),
    Step(reserved.carry_over),
    Step(consolidation.inherit_area, "corrections"),
    Step(reserved.spare_pinned),
    Step(duplicates.drop_duplicates, "no_duplicates"),
    Step(commit),
)

FORGET: tuple[Step[Forget], ...] = (
    Step(forget.check),
    Step(forget.find_exact),
    Step(forget.find_similar),
    Step(forget.find_referring),
    Step(forget.confirm),
    Step(forget.remove),
    Step(forget.tell),
)
DELETE: tuple[Step[Forget], ...] = (
    Step(forget.find_by_id),
    Step(forget.find_referring),
    Step(forget.confirm),
    Step(forget.remove),
    Step(forget.tell),
)
"""Both are the patch `safe_forget`."""
