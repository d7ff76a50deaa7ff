"""What the `backups` route can do. docs/backups.md lists the requests and answers."""

import shlex
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError

from ...core.events import Recovered
from ...core.outcomes import PlainError
from ...hindsight.backend import Hindsight, Parts
from ...hindsight.database import FILE_NAME
from ...hindsight.outbox.restore import take_in
from ...runtime import Runtime
from ...store.backup import outbox, restore
from ...store.backup.outbox import RestoredOutbox
from ...store.backup.schedule import Schedule
from ...store.backup.take import plain_errors
from ...store.folder import Folder
from ...store.snapshots import places
from ...store.snapshots.destination import Destination
from ...store.store import Store
from .. import a0
from ..answers import Answer
from ..stores import StoresArea
from ..upstream import why_not_faiss

T = TypeVar("T")


class _Request(BaseModel):
    # A misspelt `preview` must not turn a look into a change.
    model_config = ConfigDict(extra="forbid")
    action: Literal["list", "backup", "restore"]
    path: Annotated[str, Field(max_length=1000, pattern=r"^[^\x00]*$")] = ""
    store: Annotated[str, Field(max_length=1000)] | None = None
    preview: StrictBool = False


class BackupRoute:
    def __init__(
        self, runtime: Runtime, schedule: Schedule, stores: StoresArea, hindsight: Hindsight
    ) -> None:
        self._runtime, self._schedule, self._stores, self._hindsight = runtime, schedule, stores, hindsight

    async def answer(self, body: object) -> Answer:
        try:
            request = _Request.model_validate(body)
        except ValidationError as error:
            first = error.errors()[0]
            raise PlainError(f"{'.'.join(map(str, first['loc'])) or 'request'}: {first['msg']}") from None
        if request.action == "backup":
            if request != _Request(action="backup"):
                raise PlainError("A backup takes every store, to the folder in backup_dir, with no preview.")
            return await self._off_loop(self._back_up)
        if request.action == "list":
            return await self._off_loop(partial(self._list, request))
        return await self._restore(request)

    async def _off_loop(self, work: Callable[[], T]) -> T:
        return await self._runtime.bulkhead.run("backup", "route", work)

    def _path(self, request: _Request) -> Path:
        return self._runtime.root / typed if (typed := request.path.strip()) else self._schedule.folder

    def _back_up(self) -> Answer:
        manifest = self._schedule.back_up().manifest
        if manifest.errors:
            raise PlainError(" ".join(manifest.errors))
        total = sum(store.memories for store in manifest.stores.values())
        return {"message": f"The snapshot was taken and checked. Memories in it: {total:,}."}

    def _list(self, request: _Request) -> Answer:
        with plain_errors(path := self._path(request)):
            destination = Destination(path)
            return {
                "folder": str(path),
                "same_disk": places.shares_disk(path, self._runtime.root / "usr"),
                "snapshots": [*map(destination.described, destination.snapshots())],
            }

    async def _restore(self, request: _Request) -> Answer:
        source, done, queued = await self._off_loop(partial(self._restore_stores, request))
        if queued.copy and not request.preview:
            with queued.noting_faults():
                await self._hindsight.run(partial(_restore_outbox, queued))
        skipped = [*(why for outcome in done for why in outcome.skipped), *queued.skipped]
        return {
            "snapshot": str(source.path),
            "notes": [*skipped, *source.notes, *queued.notes],
            "skipped": skipped,
            "stores": [*map(asdict, done)],
            "outbox_items": queued.items,
        }

    def _restore_stores(
        self, request: _Request
    ) -> tuple[restore.Source, list[restore.Restored], RestoredOutbox]:
        runtime, path = self._runtime, self._path(request)
        if why_not_faiss(a0.memory_class()):
            raise PlainError(
                "This Agent Zero keeps its stores in its own way, which no restore reaches while it runs. "
                f"Stop it, and run: memory-hardening restore --from {shlex.quote(str(path))}"
            )
        if not self._stores.handover.follow_settings():
            raise PlainError("The ledger is off. Switch on the plugin and ledger_enabled first.")

        def opening(folder: Folder) -> nullcontext[Store]:
            return nullcontext(self._stores.stores.get(folder.name, folder.path))

        with plain_errors(path):
            source, usr = restore.choose(path), runtime.root / "usr"
            done = restore.restore(
                source, request.store, usr, opening, preview=request.preview, ledger_serves=True
            )
        source.notes.extend(places.advice_after_restore(self._schedule.env.policy(), source.destination.path))
        for outcome in done:
            if outcome.change:
                runtime.events.emit(Recovered("store_lost", outcome.store))
        queued = (
            RestoredOutbox() if request.store else outbox.plan(source, done, runtime.data_dir / FILE_NAME)
        )
        return source, done, queued


async def _restore_outbox(queued: RestoredOutbox, parts: Parts) -> None:
    queued.apply(parts.database, take_in)
    parts.sender.wake()
