"""The steps that make a memory fit to store."""

from collections.abc import Callable
from dataclasses import replace

from ..core.redaction import redact_memory
from ..core.text import well_formed, well_formed_data
from ..steps import Ports
from ..store.records import Record, plain, recalled_area
from .data import Write

MASKED = "Secrets in it were masked. To refer to one, use its §§secret placeholder."


def repair_text(write: Write, ports: Ports) -> Write:
    return _each(write, lambda one: Record(one.id, well_formed(one.text), well_formed_data(one.metadata)))


def name_area(write: Write, ports: Ports) -> Write:
    """` Solution` means `solutions`. An area that the agent invents stays, and is also its `category`."""

    def named(record: Record) -> Record:
        asked = str(record.metadata.get("area") or "main")
        area = recalled_area(asked)
        ports.count("tool_arguments", area != asked)
        metadata = record.metadata if area else {"category": asked} | record.metadata
        return replace(record, metadata=metadata | {"area": area or asked})

    return _each(write, named) if write.by_tool else write


def make_plain(write: Write, ports: Ports) -> Write:
    def as_json(record: Record) -> Record:
        metadata = plain(record.metadata)
        ports.count("plain_metadata", repr(metadata) != repr(record.metadata))
        return Record(record.id, record.text, metadata)

    return _each(write, as_json)


async def mask(write: Write, ports: Ports) -> Write:
    """The host fills real secrets into a tool's arguments. This takes them out again."""
    secrets, found = ports.secrets(), 0

    def masked(record: Record) -> Record:
        nonlocal found
        text, metadata, count = redact_memory(record.text, record.metadata, secrets)
        found += count
        return Record(record.id, text, metadata) if count else record

    size = sum(len(record.text) for record in (*write.request.add, *write.request.edit))
    result = await ports.compute(lambda: _each(write, masked), size)
    ports.count("secret_masking", found)
    return replace(result, notes=(*write.notes, MASKED)) if found else result


def _each(write: Write, change: Callable[[Record], Record]) -> Write:
    request = write.request
    add, edit = [*map(change, request.add)], [*map(change, request.edit)]
    # `replace` costs more than most steps, and most leave a memory as it is.
    if all(map(_is_same, add, request.add)) and all(map(_is_same, edit, request.edit)):
        return write
    return replace(write, request=replace(request, add=add, edit=edit))


def _is_same(new: Record, old: Record) -> bool:
    return new.text is old.text and new.metadata is old.metadata
