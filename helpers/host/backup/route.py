"""What the `backups` route can do. docs/backups.md lists the requests and answers."""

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
from ...store.backup import restore
from ...store.backup.schedule import Schedule
from ...store.backup.take import plain_errors
from ...store.folder import Folder
from ...store.snapshots import places
from ...store.snapshots.destination import Destination
from ...store.store import Store
from ..answers import Answer
from ..stores import StoresArea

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
        answer, outbox = await self._off_loop(partial(self._restore, request))
        if outbox and not request.preview:
            answer["outbox_items"] = await self._hindsight.run(partial(_restore_outbox, outbox))
        return answer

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

    def _restore(self, request: _Request) -> tuple[Answer, Path | None]:
        if not self._stores.handover.follow_settings():
            raise PlainError("The ledger is off. Switch on the plugin and ledger_enabled first.")
        runtime = self._runtime

        def opening(folder: Folder) -> nullcontext[Store]:
            return nullcontext(self._stores.stores.get(folder.name, folder.path))

        with plain_errors(path := self._path(request)):
            source = restore.choose(path)
            done = restore.restore(
                source, request.store, runtime.root / "usr", opening, preview=request.preview
            )
            outbox = (
                None if request.store else restore.lost_outbox(source, done, runtime.data_dir / FILE_NAME)
            )
        for outcome in done:
            if outcome.change:
                runtime.events.emit(Recovered("store_lost", outcome.store))
        answer = {
            "snapshot": str(source.path),
            "notes": source.notes,
            "stores": [*map(asdict, done)],
            "outbox_items": source.manifest.outbox.items if outbox and source.manifest.outbox else 0,
        }
        return answer, outbox


async def _restore_outbox(copy: Path, parts: Parts) -> int:
    added = take_in(copy, parts.database)
    parts.sender.wake()
    return added
