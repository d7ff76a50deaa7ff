"""The steps that guard what only this plugin writes into metadata: pins, and the dates of edit and import."""

from dataclasses import replace

from ..steps import Ports
from ..store.pins import PIN, correcting, pin_of
from ..store.records import EDITED_AT, IMPORTED_AT, Record
from .consolidation import originals_of
from .data import Write

RESERVED = (PIN, EDITED_AT, IMPORTED_AT)
PIN_ARGUMENTS = (PIN, "pin", "pinned")
NOT_PINNED = "The memory was not pinned. If the user asked for a pin, use memory_manage."


def strip_new(write: Write, ports: Ports) -> Write:
    """Consolidation copies the metadata of the memories that it read, and models write metadata too."""

    def stripped(record: Record) -> Record:
        by_model = write.by_tool or "consolidation_action" in record.metadata
        unwanted = (*(RESERVED if by_model else (PIN,)), *(PIN_ARGUMENTS if write.by_tool else ()))
        if record.metadata.keys().isdisjoint(unwanted):
            return record
        return replace(record, metadata={k: v for k, v in record.metadata.items() if k not in unwanted})

    given = write.request.add
    if (add := [*map(stripped, given)]) == list(given):
        return write
    asked = write.by_tool and any(record.metadata.get(key) for record in given for key in PIN_ARGUMENTS)
    notes = (*write.notes, NOT_PINNED) if asked else write.notes
    return replace(write, request=replace(write.request, add=add), notes=notes)


async def carry_over(write: Write, ports: Ports) -> Write:
    """An edit keeps what the stored memory has, whatever its caller sent, and dates a new text."""
    if not (given := write.request.edit):
        return write
    stored = {record.id: record for record in await ports.store.get([record.id for record in given])}

    def edited(record: Record) -> Record:
        old = stored.get(record.id) or Record(record.id, record.text)
        metadata = {key: value for key, value in record.metadata.items() if key not in RESERVED}
        metadata |= {
            k: old.metadata[k] for k in ("timestamp", *RESERVED) if k in old.metadata.keys() - metadata
        }
        if record.text != old.text:
            metadata[EDITED_AT] = ports.store.timestamp()
        return replace(record, metadata=metadata)

    return replace(write, request=replace(write.request, edit=[*map(edited, given)]))


async def spare_pinned(write: Write, ports: Ports) -> Write:
    """No model rewrites or replaces a pinned memory. What it made is stored beside it, as its correction."""
    if not (texts := write.request.remove_if_unchanged):
        return write
    originals = await ports.store.get(list(texts))
    pinned = [record for record in originals if pin_of(record)]
    replaceable = {key: text for key, text in texts.items() if all(key != record.id for record in pinned)}
    add = [
        correcting(heir, originals_of(heir, pinned, write), originals_of(heir, originals, write))
        if "corrections" in ports.patches
        else heir
        for heir in write.request.add
    ]
    return replace(write, request=replace(write.request, add=add, remove_if_unchanged=replaceable))
