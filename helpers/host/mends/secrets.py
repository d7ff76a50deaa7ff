"""The host fills real secrets into a tool's arguments. This takes them out again before memory sees them."""

from collections.abc import Sequence
from typing import Any

from ...core.redaction import redact, redact_memory
from .. import a0
from ..registry import Function, Patch
from .mend import Mend, memory_class
from .tool_call import tool_running

LONGEST_INLINE = 20_000
"""Characters. More than this is redacted off the event loop."""


class SecretMasking(Mend):
    name = "secret_masking"

    def patches(self) -> Sequence[Patch]:
        return (
            self.patch(memory_class, insert_documents=self._writing, update_documents=self._writing),
            self.patch(memory_class, embed_query=self._searching, optional=True),
            *self.search_patches(self._searching),
        )

    def _writing(self, original: Function) -> Function:
        async def write(memory: Any, docs: list[Any], *args: Any, **kwargs: Any) -> Any:
            secrets = secrets_of(memory.memory_subdir)

            def mask() -> int:
                total = 0
                for doc in docs:
                    doc.page_content, doc.metadata, found = redact_memory(
                        doc.page_content, doc.metadata, secrets
                    )
                    total += found
                return total

            if sum(len(doc.page_content) for doc in docs) > LONGEST_INLINE:
                found = await self.plugin.runtime.bulkhead.run("redaction", memory.memory_subdir, mask)
            else:
                found = mask()
            self.count(amount=found)
            if found and (tool := tool_running("save")):
                tool.notes.append("Secrets in it were masked. To refer to one, use its §§secret placeholder.")
            return await original(memory, docs, *args, **kwargs)

        return write

    def _searching(self, original: Function) -> Function:
        async def search(memory: Any, query: str, *args: Any, **kwargs: Any) -> Any:
            query = redact(query, secrets_of(memory.memory_subdir)).text if isinstance(query, str) else query
            return await original(memory, query, *args, **kwargs)

        return search


def secrets_of(subdir: str) -> dict[str, str]:
    """A project's store can be written from outside its chats, so its secrets come by the store's name."""
    secrets = a0.secrets()
    of_project = getattr(a0.module("helpers.secrets"), "get_project_secrets_manager", None)
    if of_project and subdir.startswith("projects/"):
        secrets |= of_project(subdir.removeprefix("projects/")).load_secrets()
    return secrets
