"""Which snapshots stay."""

from collections.abc import Sequence
from itertools import chain, zip_longest

from .destination import Destination, size_of
from .manifest import Manifest

LATEST = 5
# The newest snapshot of so many periods of this length, in seconds. Periods without one do not count.
PERIODS = {86_400: 7, 7 * 86_400: 4, 3600: 24}
# Shares of a store's largest count: down to the first it is still whole, and from the second it is lost.
WHOLE, LOST = 0.9, 0.5


def _last_good(newest_first: Sequence[Manifest], store: str) -> list[Manifest]:
    """The last snapshot before each loss, also a slow one, and then the last that has the store whole."""
    found: list[Manifest] = []
    peak = 0
    for manifest in reversed(newest_first):
        count = manifest.own_memories(store)
        if not found or (peak and count <= LOST * peak):
            found, peak = [*found, manifest], count
        elif count >= WHOLE * peak:
            found[-1], peak = manifest, max(peak, count)
    return found


def _protected(newest_first: Sequence[Manifest], store: str) -> tuple[list[Manifest], Manifest]:
    """Those held for a loss of the store, and the last that has it whole."""
    # One that was cut down to other stores says nothing about this one, and must not pass for its loss.
    newest_first = [manifest for manifest in newest_first if not manifest.partial or store in manifest.stores]
    marked = [manifest for manifest in newest_first if store in manifest.held_for]
    since = [manifest for manifest in newest_first if not marked or manifest.number > marked[0].number]
    *before_losses, whole = _last_good(since or newest_first[:1], store)
    held = [*reversed(before_losses), *marked]
    return [held[0], max(held, key=lambda manifest: manifest.own_memories(store))] if held else [], whole


def _scheduled(newest_first: Sequence[Manifest]) -> list[Manifest]:
    """Most wanted first. The kinds take turns, so that a tight limit leaves some of each."""
    kinds = [
        list({manifest.at // period: manifest for manifest in reversed(newest_first)}.values())[::-1][:count]
        for period, count in PERIODS.items()
    ]
    return [found for found in chain.from_iterable(zip_longest(*kinds, newest_first[:LATEST])) if found]


def _cut_to(manifest: Manifest, stores: Sequence[str]) -> Manifest:
    kept = {name: manifest.stores[name] for name in stores if name in manifest.stores}
    return manifest.but(stores=kept, outbox=None, partial=True)


def plan(newest_first: Sequence[Manifest], limit: int) -> list[Manifest]:
    """What stays, newest first. The newest and the last good copy of each store stay whatever their size."""
    held_for: dict[int, list[str]] = {manifest.number: [] for manifest in newest_first}
    needed_for: dict[int, list[str]] = {manifest.number: [] for manifest in newest_first}
    for store in sorted({name for manifest in newest_first for name in manifest.stores}):
        held, whole = _protected(newest_first, store)
        for number in {manifest.number for manifest in held}:
            held_for[number].append(store)
        for number in {manifest.number for manifest in (*held, whole) if manifest.own_memories(store)}:
            needed_for[number].append(store)
    marked = [each.but(held_for=tuple(held_for[each.number])) for each in newest_first]
    kept = {each.number: _cut_to(each, needed_for[each.number]) for each in marked if needed_for[each.number]}
    kept[marked[0].number] = marked[0]
    allowed = max(limit, size_of(kept.values()))
    for manifest in _scheduled([each for each in marked if not each.partial]):
        if size_of([*kept.values(), manifest]) <= allowed:
            kept[manifest.number] = manifest
    return sorted(kept.values(), key=lambda manifest: -manifest.number)


def rotate(destination: Destination, limit: int) -> list[Manifest]:
    """For the destination's writer. Returns what stays."""
    found = destination.snapshots()
    kept = plan(found, limit)
    for manifest in kept:
        if manifest not in found:
            destination.publish(manifest)
    numbers = {manifest.number for manifest in kept}
    destination.remove(manifest for manifest in found if manifest.number not in numbers)
    return kept
