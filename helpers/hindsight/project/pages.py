"""A bank's knowledge pages, kept in memory so that matching them needs no server."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ...core.outcomes import Outcome, Unavailable
from ..api.faults import HindsightError
from ..api.replies import PageNode
from ..database import Settled
from ..retain.transcript import split
from ..workspace import Workspace
from .matching import LONGEST_SECTION, Section, SectionIndex, by_heading
from .services import Services, Summary

MOST_PAGES = 50
LONGEST_PAGE = 40_000
STARTING_SET = {
    "Architecture": "What are this project's main parts, and how do they work together?",
    "Decisions": "Which decisions were made in this project and why, and which were later replaced?",
    "Conventions": "Which conventions, constraints and preferences apply to work on this project?",
    "Open work": "What is unfinished, planned or known to be broken in this project?",
}
_UNWRITTEN = ("", "generating content", "no content yet")
"""What servers hold in place of a page that their model has not written yet."""


@dataclass(frozen=True)
class Page:
    node: PageNode
    body: str


@dataclass(frozen=True)
class PageSet:
    pages: list[Page] = field(default_factory=list)
    index: SectionIndex = field(default_factory=lambda: SectionIndex([]))


class Pages:
    def __init__(self, services: Services) -> None:
        self._services, self._client = services, services.parts.client
        self._started = Settled(services.parts.database, "pages")
        self._page_sets: dict[tuple[str, str], PageSet] = {}

    def known(self, workspace: Workspace) -> PageSet:
        """As last read."""
        target = self._services.parts.banks.target(workspace)
        return self._page_sets.get((target.server, target.bank), PageSet())

    async def read(self, workspace: Workspace) -> PageSet:
        """Fetches only the pages that have changed."""
        target, known = await self._services.reach(workspace), self.known(workspace)
        nodes = (await self._nodes(workspace, target.bank))[:MOST_PAGES]
        if nodes == [page.node for page in known.pages] and all(page.body for page in known.pages):
            return known
        bodies = {(page.node.id, page.node.timestamp): page.body for page in known.pages}
        limit, few = workspace.settings.hindsight_recall_http_timeout_seconds, asyncio.Semaphore(4)

        async def fetch(node: PageNode) -> Page:
            if not (body := bodies.get((node.id, node.timestamp))):
                async with few:
                    body = (await self._client.page(workspace.server, target.bank, node.id, limit)).strip()
            return Page(node, "" if body.lower().rstrip(".") in _UNWRITTEN else body[:LONGEST_PAGE])

        pages = await asyncio.gather(*map(fetch, nodes))
        index = await self._services.blocking(lambda: SectionIndex([*sections_of(pages)]))
        page_set = self._page_sets[target.server, target.bank] = PageSet(pages, index)
        return page_set

    async def create(self, workspace: Workspace, name: str, question: str) -> bool:
        """False if the bank has a page of that name."""
        target, settings = await self._services.reach(workspace, waited_for=False), workspace.settings
        await self._services.parts.missions.apply(workspace.server, target.bank, settings)
        limit = settings.hindsight_retain_timeout_seconds
        texts = (workspace.clean(name), workspace.clean(question))
        try:
            await self._client.create_page(workspace.server, target.bank, *texts, limit)
        except HindsightError as error:
            if str(error).startswith("HTTP 409"):
                return False
            raise _explained(error) from None
        return True

    def wants_starting_set(self, workspace: Workspace) -> bool:
        settings, target = workspace.settings, self._services.parts.banks.target(workspace)
        scope = settings.hindsight_bank_scope
        of_project = scope == "repo" or (scope == "project" and bool(workspace.project))
        allowed = settings.hindsight_pages_enabled and settings.hindsight_retain_enabled
        return allowed and of_project and self._started.values.get((target.server, target.bank)) != "done"

    async def start(self, workspace: Workspace, summary: Summary) -> None:
        """Once for each bank, and only if it has no page of someone else's. Deleted pages stay so."""
        target = await self._services.reach(workspace, waited_for=False)
        names = {node.name for node in await self._nodes(workspace, target.bank)}
        created = 0
        if not names or self._started.values.get((target.server, target.bank)) == "begun":
            self._started.keep(target.server, target.bank, "begun")
            for name, question in STARTING_SET.items():
                created += name not in names and await self.create(workspace, name, question)
        self._started.keep(target.server, target.bank, "done")
        summary.items = created

    async def _nodes(self, workspace: Workspace, bank: str) -> list[PageNode]:
        limit = workspace.settings.hindsight_recall_http_timeout_seconds
        try:
            return [*_pages_in(await self._client.page_tree(workspace.server, bank, limit))]
        except HindsightError as error:
            raise _explained(error) from None


def sections_of(pages: Iterable[Page]) -> Iterator[Section]:
    for page in pages:
        for heading, text in by_heading(page.body):
            for piece in split(text, LONGEST_SECTION):
                yield Section(page.node.name, heading, piece)


def cited(section: Section) -> str:
    heading = section.heading and f", {section.heading[:100]}"
    return f'Page "{section.source[:100]}"{heading}: {section.text}'


def _pages_in(nodes: Iterable[PageNode]) -> Iterator[PageNode]:
    for node in nodes:
        yield from [node] if node.kind == "page" else _pages_in(node.children)


def _explained(error: HindsightError) -> Exception:
    if str(error).startswith(("HTTP 404", "HTTP 405", "HTTP 501")):
        return Unavailable(Outcome.DISABLED, "this server has no knowledge pages")
    return error
