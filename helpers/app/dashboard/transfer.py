"""What the `export_memories` and `import_memories` routes answer."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from os import SEEK_END
from typing import Any

from ...core.outcomes import PlainError
from ...host import a0
from ...host.answers import answering
from ...host.secrets import secrets_of
from ...host.stores import StoresArea
from ...runtime import Runtime
from ...store.transfer import export_lines, import_file
from ...store.transfer.dates import AmbiguousDate
from ...store.transfer.source import DATE_ORDERS, Reading

LINES_PER_CHUNK = 500
IMPORT_FORM = (
    'Send a form with "file" and "store". "replace" and "preview" are "true" or "false", '
    'and "dates" is "day-first" or "month-first".'
)


class Transfers:
    def __init__(self, runtime: Runtime, stores: StoresArea) -> None:
        self._runtime = runtime
        self._stores = stores
        self.imports: dict[str, float] = {}
        """By store, the share of the file that has been read."""

    @answering
    async def export(self, body: object) -> Any:
        def begin() -> tuple[int, Iterator[bytes]]:
            store = self._stores.find(body.get("store") if isinstance(body, dict) else None)
            return len(store), export_lines(store)

        count, lines = await self._runtime.bulkhead.run("transfer", "", begin)
        chunks = iter(lambda: b"".join(islice(lines, LINES_PER_CHUNK)), b"")
        headers = {"X-Memory-Count": str(count)}
        return a0.module("flask").Response(chunks, mimetype="application/x-ndjson", headers=headers)

    @answering
    async def take_in(self, request: Any) -> dict[str, Any]:
        # Reading the form receives the whole upload, so that too happens off the loop.
        return await self._runtime.bulkhead.run("transfer", "", lambda: self._import(request))

    def _import(self, request: Any) -> dict[str, Any]:
        form, upload = request.form.to_dict(), request.files.get("file")
        dates = form.pop("dates", "")
        name, flags = form.pop("store", None), {"replace": "false", "preview": "false"} | form
        # A misspelt `preview` must not turn a look into a change.
        if (
            upload is None
            or len(flags) > 2
            or not {*flags.values()} <= {"true", "false"}
            or dates not in ("", *DATE_ORDERS)
        ):
            raise PlainError(IMPORT_FORM)
        store, file = self._stores.find(name), upload.stream
        size = file.seek(0, SEEK_END)
        file.seek(0)
        masking = self._runtime.settings().secret_masking_enabled
        try:
            imported = import_file(
                store,
                file,
                secrets=secrets_of(store.name) if masking else None,
                reading=Reading(upload.filename or "", day_first=DATE_ORDERS.get(dates)),
                replace=flags["replace"] == "true",
                preview=flags["preview"] == "true",
                progress=lambda _: self.imports.update({name: file.tell() / size}),
            )
        except AmbiguousDate as error:
            if flags["preview"] != "true":
                raise
            return {"ambiguous_date": {"line": error.line, "written": error.written}}
        finally:
            self.imports.pop(name, None)
        return {**asdict(imported), "kept": len(imported.kept)}
