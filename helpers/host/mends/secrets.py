"""The host fills real secrets into a tool's arguments. This takes them out again before memory sees them."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ...core.redaction import redact, redact_memory
from ...native.work import RecallWork, current_work
from .. import a0
from ..registry import Function, Patch
from .mend import Mend, memory_class
from .tool_call import tool_running

if TYPE_CHECKING:
    from ...app.plugin import Plugin

T = TypeVar("T")
LONGEST_INLINE = 20_000
"""Characters. More than this is redacted off the event loop."""


class SecretMasking(Mend):
    name = "secret_masking"

    def __init__(self, plugin: "Plugin") -> None:
        super().__init__(plugin)
        self._managers: dict[tuple[str, str, str], list[Any]] = {}

    def forget_managers(self) -> None:
        """Call it often: another plugin may give the host a different one."""
        self._managers = {}

    def patches(self) -> Sequence[Patch]:
        return (
            self.patch(memory_class, insert_documents=self._writing, update_documents=self._writing),
            self.patch(memory_class, embed_query=self._searching, optional=True),
            *self.search_patches(self._searching),
        )

    def _writing(self, original: Function) -> Function:
        async def write(memory: Any, docs: list[Any], *args: Any, **kwargs: Any) -> Any:
            secrets = self._secrets(memory.memory_subdir)

            def mask() -> int:
                total = 0
                for doc in docs:
                    text, metadata, found = redact_memory(doc.page_content, doc.metadata, secrets)
                    if found:
                        doc.page_content, doc.metadata = text, metadata
                    total += found
                return total

            found = await self._run(mask, sum(len(doc.page_content) for doc in docs), memory)
            self.count(amount=found)
            if found and (tool := tool_running("save")):
                tool.notes.append("Secrets in it were masked. To refer to one, use its §§secret placeholder.")
            return await original(memory, docs, *args, **kwargs)

        return write

    def _searching(self, original: Function) -> Function:
        async def search(memory: Any, query: str, *args: Any, **kwargs: Any) -> Any:
            work = current_work.get()
            if isinstance(work, RecallWork):
                if query not in work.masked:
                    # The question apart, so that the query fit can still tell where it ends.
                    asked = work.question if query.startswith(work.question) else ""
                    question = await self._masked(asked, memory)
                    work.masked[query] = question + await self._masked(query.removeprefix(asked), memory)
                    work.question = question or work.question
                query = work.masked[query]
            elif isinstance(query, str):
                query = await self._masked(query, memory)
            return await original(memory, query, *args, **kwargs)

        return search

    async def _masked(self, text: str, memory: Any) -> str:
        secrets = self._secrets(memory.memory_subdir)
        return await self._run(lambda: redact(text, secrets).text, len(text), memory)

    def _secrets(self, subdir: str) -> dict[str, str]:
        """Finding a manager is slow, and a job or a recall asks many times. Its values are read anew."""
        chat = a0.contexts().current()
        key = (subdir, chat.id, a0.project_of_chat(chat)) if chat else (subdir, "", "")
        return _held_by(self._managers.get(key) or self._managers.setdefault(key, _managers_of(subdir)))

    async def _run(self, redaction: Callable[[], T], size: int, memory: Any) -> T:
        if size <= LONGEST_INLINE:
            return redaction()
        return await self.plugin.runtime.bulkhead.run("redaction", memory.memory_subdir, redaction)


def secrets_of(subdir: str) -> dict[str, str]:
    return _held_by(_managers_of(subdir))


def _managers_of(subdir: str) -> list[Any]:
    """A project's store can be written from outside its chats, so its secrets come by the store's name."""
    host = a0.module("helpers.secrets")
    managers = [host.get_secrets_manager()]
    if subdir.startswith("projects/") and hasattr(host, "get_project_secrets_manager"):
        managers.append(
            host.get_project_secrets_manager(subdir.removeprefix("projects/"), merge_with_global=False)
        )
    return managers


def _held_by(managers: list[Any]) -> dict[str, str]:
    return {name: value for manager in managers for name, value in manager.load_secrets().items()}
