"""The demo's faults. Each starts from a fresh copy of its side's store."""

import asyncio
import multiprocessing
import random
import shutil
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from pickle import UnpicklingError
from statistics import median

from ...core.outcomes import PlainError
from ...core.settings import resolve
from ...runtime import Runtime
from ...store.folder import HOME, INDEX, PICKLE
from .sides import STORE, Embed, Hardened, Plain, text_of, vector_of

Side = type[Plain] | type[Hardened]
SIDES: tuple[Side, Side] = (Plain, Hardened)
RECALLS = 3


@dataclass(frozen=True)
class Scale:
    memories: int
    kills: int
    longest_life: float
    """Seconds from a writer's first acknowledged write to its kill."""
    hang: float
    settings: dict[str, object]


FULL = Scale(memories=5000, kills=10, longest_life=0.4, hang=10, settings={})
QUICK = Scale(memories=100, kills=2, longest_life=0.05, hang=0.3, settings={"recall_deadline_sec": 0.1})


@dataclass(frozen=True)
class Figure:
    value: object
    shown: str


@dataclass(frozen=True)
class Share(Figure):
    value: int
    of: int


@dataclass(frozen=True)
class Row:
    label: str
    plain: Figure
    plugin: Figure


@dataclass(frozen=True)
class Trial:
    name: str
    title: str
    rows: list[Row]
    held: bool
    """Whether the plugin kept its promise."""


def _share(value: int, of: int) -> Share:
    return Share(value, f"{value:,} of {of:,}", of)


def _milliseconds(seconds: float) -> Figure:
    return Figure(seconds, f"{seconds * 1000:,.1f} ms")


def _trial(name: str, title: str, rows: list[Row]) -> Trial:
    shares = [row.plugin for row in rows if isinstance(row.plugin, Share)]
    return Trial(name, title, rows, all(share.value == share.of for share in shares))


class Trials:
    def __init__(self, scratch: Path, scale: Scale, progress: Callable[[str], None]) -> None:
        self._scratch, self._scale, self._progress = scratch, scale, progress
        self._keys = [f"c{number}" for number in range(scale.memories)]

    def run(self) -> list[Trial]:
        self._progress(f"Filling two stores with {len(self._keys):,} memories each")
        for side in SIDES:
            with closing(side(self._scratch / side.__name__)) as store:
                store.add(self._keys)
        # Kills come first: they fork, which is safe only before any thread has started.
        return [self._kills(), self._damage(), asyncio.run(self._hang()), self._mass_delete()]

    def _fresh(self, side: Side) -> Path:
        root = self._scratch / f"{side.__name__}-trial"
        shutil.rmtree(root, ignore_errors=True)
        return shutil.copytree(self._scratch / side.__name__, root)

    def _kills(self) -> Trial:
        kills, columns = self._scale.kills, []
        kept: dict[Side, list[Share]] = {side: [] for side in SIDES}
        waits: dict[Side, list[float]] = {side: [] for side in SIDES}
        for number in range(kills):
            self._progress(f"[1/4] Kill {number + 1} of {kills}")
            life = random.uniform(0, self._scale.longest_life)
            for side in SIDES:
                root = self._fresh(side)
                acknowledged = _write_until_killed(side, root, life)
                kept[side].append(_kept(side, root, [*self._keys, *acknowledged]))
                waits[side] += acknowledged.values()
        for side in SIDES:
            shares = kept[side]
            whole = _share(sum(share.value == share.of for share in shares), kills)
            total = _share(sum(share.value for share in shares), sum(share.of for share in shares))
            columns.append((whole, total, _milliseconds(median(waits[side]))))
        labels = ("Stores that came back whole", "Acknowledged memories that load", "A write waited (median)")
        title = f"{kills} kills (SIGKILL) of a process that writes nonstop, each on a fresh store"
        return _trial("kills", title, [*map(Row, labels, *columns)])

    def _damage(self) -> Trial:
        rows = []
        for name in (INDEX, PICKLE, f"{HOME}/ledger.db"):
            self._progress(f"[2/4] Cutting {name} in half")
            figures: list[Figure] = []
            for side in SIDES:
                root = self._fresh(side)
                if (file := root / STORE / name).exists():
                    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
                    figures.append(_kept(side, root, self._keys))
                else:
                    figures.append(Figure(None, "has no such file"))
            rows.append(Row(f"Memories that load, {Path(name).name} cut", *figures))
        return _trial("damage", "One file cut in half, as by a full disk or a broken copy", rows)

    async def _hang(self) -> Trial:
        settings = resolve(self._scale.settings)[0]
        runtime = Runtime(self._scratch, lambda: settings)
        with closing(Hardened(self._fresh(Hardened))) as hardened:
            columns = await asyncio.gather(
                self._recalls("plain FAISS", Plain(self._fresh(Plain)).recall),
                self._recalls("the plugin", partial(hardened.recall, runtime=runtime)),
            )
        labels = ("Each recall waited", "Requests sent to the embedder", "Answered (the plugin: by keyword)")
        title = (
            f"{RECALLS} recalls while the embedder hangs for {self._scale.hang:g} s and then fails "
            f"(the plugin's deadline: {settings.recall_deadline_sec:g} s)"
        )
        return _trial("hang", title, [*map(Row, labels, *columns)])

    async def _recalls(self, who: str, recall: Callable[[str, Embed], Awaitable[list[str]]]) -> list[Figure]:
        requests, waits, answered = [], [], 0

        def hang(text: str) -> list[float]:
            requests.append(text)
            time.sleep(self._scale.hang)
            raise TimeoutError("the embedder did not answer")

        for number, key in enumerate(random.sample(self._keys, RECALLS), 1):
            self._progress(f"[3/4] The embedder hangs: recall {number} of {RECALLS} through {who}")
            start = time.monotonic()
            answered += await recall(f"What does customer {key} prefer?", hang) == [key]
            waits.append(time.monotonic() - start)
        waited = Figure(waits, ", ".join(f"{wait:.2f}" for wait in waits) + " s")
        return [waited, Figure(len(requests), str(len(requests))), _share(answered, RECALLS)]

    def _mass_delete(self) -> Trial:
        self._progress("[4/4] Deleting nine memories in ten by mistake")
        doomed = self._keys[len(self._keys) // 10 :]
        roots = {side: self._fresh(side) for side in SIDES}
        for side, root in roots.items():
            with closing(side(root)) as store:
                store.delete(doomed)
        left = [_kept(side, root, self._keys) for side, root in roots.items()]
        with closing(Hardened(roots[Hardened])) as hardened:
            start = time.monotonic()
            hardened.undo_last_change()
            undo = time.monotonic() - start
        rows = [
            Row("Left after the delete", *(Figure(share.value, share.shown) for share in left)),
            Row("Undoing it took", Figure(None, "has no undo"), _milliseconds(undo)),
            Row("Memories that load in the end", left[0], _kept(Hardened, roots[Hardened], self._keys)),
            Row(
                "Read by plain FAISS, without the plugin", left[0], _kept(Plain, roots[Hardened], self._keys)
            ),
        ]
        return _trial("mass_delete", f"{len(doomed):,} memories deleted by mistake, then a restart", rows)


def _kept(side: Side, root: Path, keys: Sequence[str]) -> Share:
    """How many of `keys` a new start finds, each with its own text and its own vector."""
    try:
        with closing(side(root)) as store:
            found = store.contents()
    except (RuntimeError, EOFError, UnpicklingError, PlainError):  # It does not load.
        found = {}
    return _share(sum(found.get(key) == (text_of(key), vector_of(text_of(key))) for key in keys), len(keys))


def _write_until_killed(side: Side, root: Path, life: float) -> dict[str, float]:
    """The ids of the writes that returned, and the seconds that each took."""
    reader, writer = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=_write, args=(side, root, reader, writer))
    process.start()
    writer.close()
    with reader:
        try:
            acknowledged = [reader.recv()]
            time.sleep(life)
        finally:
            process.kill()
            process.join()
        with suppress(EOFError):
            while True:
                acknowledged.append(reader.recv())
    return dict(acknowledged)


def _write(side: Side, root: Path, reader: Connection, writer: Connection) -> None:
    reader.close()  # So that this process ends at its next write if the demo is killed.
    store = side(root)
    if isinstance(store, Hardened):
        store.checkpoint_nonstop()
    for number in count():
        start = time.monotonic()
        store.add([f"new{number}"])
        writer.send((f"new{number}", time.monotonic() - start))
