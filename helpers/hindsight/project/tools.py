"""Project memory's tools. Each returns the text for the model, or raises a `PlainError` that says why not."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from ...core.outcomes import Outcome, PlainError, Unavailable
from ..api.faults import HindsightError, explain
from ..arguments import Arguments
from ..local.supervisor import Supervisor
from ..retain.transcript import split
from ..workspace import Workspace
from .block import Paragraph, render
from .file_kinds import looks_secret
from .layout import working_directory
from .memory import ProjectMemory, Projects
from .pages import cited
from .services import Summary
from .status import status

LARGEST_FILE = 1_000_000
LONGEST_RESULT = 12_000
LOG_LINES = 40


async def call_tool(
    memory: ProjectMemory,
    supervisor: Supervisor,
    workspace: Workspace,
    chat: str,
    tool: str,
    given: Mapping[str, object],
) -> str:
    async def work(projects: Projects) -> str:
        call = _Call(projects, supervisor, workspace, chat, Arguments(given))
        action = tool.removeprefix("hindsight_")
        if action == "status":
            return await call.status()
        with projects.services.recorded(action, workspace, chat) as summary:
            try:
                return await (call.pages if action == "pages" else call.ingest)(summary)
            except HindsightError as error:
                raise PlainError(explain(error.fault)) from None
        raise Unavailable(Outcome(summary.outcome), summary.detail)

    return await memory.run(work)


@dataclass
class _Call:
    projects: Projects
    supervisor: Supervisor
    workspace: Workspace
    chat: str
    arguments: Arguments

    async def pages(self, summary: Summary) -> str:
        arguments, workspace = self.arguments, self.workspace
        action = arguments.get("action", "list", choices=("list", "search", "read", "create"))
        if action == "create":
            name, question = arguments.text("page"), arguments.text("query")
            if len(name) > 100 or len(question) > 2000:
                raise PlainError("`page` may have 100 characters, and `query` 2,000")
            if not await self.projects.pages.create(workspace, name, question):
                return "A page of that name exists already."
            summary.items = 1
            return "Created. The server writes the page from the bank's memories, which takes a while."
        page_set = await self.projects.pages.read(workspace)
        if action == "search":
            lines = [*map(cited, page_set.index.match(arguments.text("query"), 0, 5))]
        elif action == "read":
            wanted = arguments.text("page").casefold()
            named = [p for p in page_set.pages if wanted in (p.node.name.casefold(), p.node.id.casefold())]
            if not named:
                raise PlainError("there is no such page; the action list names them")
            lines = [f'Page "{page.node.name}": {page.body or "not written yet"}' for page in named]
        else:
            lines = [f"{page.node.name}: {page.node.description or ''}" for page in page_set.pages]
        text = render([Paragraph("Knowledge pages:", lines)], LONGEST_RESULT)
        summary.items, summary.chars = len(lines), len(text)
        return text or ("No page matches." if page_set.pages else "The bank has no pages.")

    async def ingest(self, summary: Summary) -> str:
        services = self.projects.services
        workspace = self.workspace
        tags = self.arguments.get("tags", [], kind=list[str])
        name, text = await services.blocking(partial(_read_file, workspace, self.arguments.text("path")))
        label, context = f"From {name[-100:]}: ", f"The project's file {name}"
        items = [
            services.item(workspace, "file", piece, context, ["source:file", *tags], chat=self.chat)
            for piece in split(text, workspace.settings.hindsight_retain_context_chars, label)
        ]
        target = services.parts.banks.target(workspace)
        services.parts.retainer.queue(target, items)
        summary.items, summary.chars = len(items), len(text)
        return (
            f"Queued {name} for {target.bank}. It is safe on disk and will be stored; do not send it again."
        )

    async def status(self) -> str:
        action = self.arguments.get("action", "status", choices=("status", "logs", "start", "stop"))
        if action != "status" and not self.workspace.local_port:
            raise PlainError(f"{action} is for the local server, and this Hindsight server runs elsewhere")
        if action == "logs":
            lines = (await self.supervisor.act("logs", LOG_LINES))["log"].splitlines()
            log = render([Paragraph("The end of the local server's log:", lines)], LONGEST_RESULT)
            return log or "The log is empty."
        if action != "status":
            return str((await self.supervisor.act(action))["message"])
        found = await status(self.projects, self.workspace)
        outbox = ", ".join(f"{count} {state}" for state, count in found["outbox"].items())
        ingestion = found["ingestion"]
        lines = [
            f"Server: {found['server']}. {found['health']}",
            f"Bank: {found['bank']}, chosen by {found['rule']}.",
            f"Outbox: {outbox or 'empty'}.",
            f"Ingestion is {'complete' if ingestion['complete'] else 'not complete'}. {ingestion['message']}",
        ]
        if self.workspace.local_port:
            lines.append((await self.supervisor.act("status"))["message"])
        return "\n".join(lines)


def _read_file(workspace: Workspace, typed: str) -> tuple[str, str]:
    """Its name within the project, and its text, both redacted. No error repeats the path."""
    if not (folder := working_directory(workspace)) or "\0" in typed:
        raise PlainError("`path` must name a file inside the project")
    try:
        path = (folder / typed).resolve()
        if not path.is_relative_to(folder := folder.resolve()):
            raise PlainError("the file lies outside the project")
        if looks_secret(name := path.relative_to(folder).as_posix()):
            raise PlainError("the file's name says that it may hold secrets, so it is not sent")
        if not path.is_file():
            raise PlainError("there is no such file; `path` starts at the project's folder")
        if path.stat().st_size > LARGEST_FILE:
            raise PlainError(f"the file is larger than {LARGEST_FILE:,} bytes")
        text = path.read_text("utf-8-sig")
    except UnicodeError:
        text = "\0"
    except (OSError, RuntimeError) as error:
        raise PlainError(f"the file cannot be read ({type(error).__name__})") from None
    if "\0" in text:
        raise PlainError("the file is not UTF-8 text; convert it first")
    if not text.strip():
        raise PlainError("the file is empty")
    return workspace.clean(name), workspace.clean(text)
