"""One agent's project memory. Called from the host's loop, which it never blocks.

Work on the backend's loop leaves its results in attributes, so a step shows whatever has arrived by then.
"""

import asyncio
from collections.abc import MutableMapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...core.outcomes import Outcome
from ..banks import named_target
from ..events import Activity
from ..recall.query import deserves_recall
from ..recall.recaller import reflect_request
from ..retain.transcript import without_reasoning
from ..workspace import Workspace
from .block import Paragraph, render
from .history import commit_index, wants_history
from .matching import LONGEST_MESSAGE, Section, SectionIndex, terms
from .memory import ProjectMemory, Projects
from .pages import PageSet, cited
from .survey import AskModel

HANDOFF_TURNS = 3
MOST_SECTIONS = 3
SHARE_BESIDE_RECALL = 0.6
REFLECTION = "memory_hardening_reflection"
HANDOFF_HEADING = "Where it stopped last time (background: re-check it before you rely on it):"


@dataclass(eq=False)
class ProjectChat:
    """`saved` outlives a restart. A sub-agent gets the pages alone."""

    memory: ProjectMemory
    workspace: Workspace
    chat: str
    saved: MutableMapping[str, object]
    ask: AskModel | None = None
    subagent: bool = False

    def __post_init__(self) -> None:
        self.target = named_target(self.workspace)
        self._leads = not self.subagent
        self._turn, self._message, self._unstarted, self._unfinished = 0, "", False, False
        self._awaited: list[Future[None]] = []
        self._deadline = 0.0
        self._handoff: list[str] = []
        self._page_set, self._commits = PageSet(), SectionIndex([])
        self._shows_index = self._reflecting = False
        self._matched: tuple[object, list[Paragraph]] = (None, [])

    def user_said(self, workspace: Workspace, message: str, *, interrupts: bool = False) -> None:
        if deserves_recall(message) or not interrupts:
            self.workspace, self._message = workspace, message if deserves_recall(message) else ""
            self._turn, self._unstarted, self._unfinished = self._turn + 1, True, True

    def start(self) -> None:
        """Before each step. Only the first after a message has anything to fetch."""
        unstarted, self._unstarted = self._unstarted, False
        workspace, settings, begin = self.workspace, self.workspace.settings, self.memory.begin
        if not (unstarted and self._injects):
            return
        self._deadline = self.memory.backend.clock() + settings.hindsight_recall_deadline_ms / 1000
        first, every = self._turn == 1, settings.hindsight_page_refresh_every_turns
        due = first or bool(every and (self._turn - 1) % every == 0)
        self._shows_index, self._awaited = due, []
        if due and settings.hindsight_pages_enabled:
            self._awaited.append(begin(self._read_pages))
        if self._leads and first and settings.hindsight_handoff_enabled:
            self._awaited.append(begin(self._read_handoff))
        if self._leads and wants_history(workspace) and (first or self._commits):
            self._awaited.append(begin(self._read_commits))
        unasked = settings.hindsight_auto_reflect and not self._reflecting and self._reflection is None
        if self._leads and unasked and len(terms(self._message[:LONGEST_MESSAGE])) > 1:
            self._reflecting = True
            self._awaited.append(begin(partial(self._reflect, self._message)))

    async def block(self) -> str:
        """For this step's prompt. Only a message's first step waits, and no longer than recall does."""
        awaited, self._awaited = [future for future in self._awaited if not future.done()], []
        if awaited:
            left = max(0.0, self._deadline - self.memory.backend.clock())
            if (await asyncio.wait(map(asyncio.wrap_future, awaited), timeout=left))[1]:
                detail = "it is used on a later step if it arrives"
                self._report("project_memory", Outcome.TIMEOUT, self.chat, left, detail=detail)
        if not self._injects:
            return ""
        settings = self.workspace.settings
        share = SHARE_BESIDE_RECALL if settings.hindsight_recall_enabled else 1
        return render(self._parts(), int(settings.hindsight_max_block_chars * share))

    def prompt_built(self) -> None:
        """The turn waits for no more memory, so the backend's loop is free for writing."""
        unfinished, self._unfinished = self._unfinished, False
        if not (unfinished and self._leads):
            return
        workspace, message, new_chat = self.workspace, self._message, self._turn == 1

        async def work(projects: Projects) -> None:
            if message and self._writes_handoff:
                with projects.services.recorded("handoff_note", workspace, "") as summary:
                    projects.handoffs.note_request(workspace, self.chat, message)
                    summary.items = 1
            await projects.start_tasks(workspace, self.chat, self.ask, new_chat=new_chat)

        self.memory.begin(work)

    def answered(self, answer: str) -> None:
        workspace = self.workspace

        async def work(projects: Projects) -> None:
            with projects.services.recorded("handoff_note", workspace, "") as summary:
                projects.handoffs.note_conclusion(workspace, self.chat, without_reasoning(answer))
                summary.items = 1

        if answer and self._leads and self._writes_handoff:
            self.memory.begin(work)

    @property
    def _injects(self) -> bool:
        return self.workspace.mode in ("context", "hybrid")

    @property
    def _writes_handoff(self) -> bool:
        settings = self.workspace.settings
        return bool(settings.hindsight_handoff_enabled and settings.hindsight_retain_enabled)

    @property
    def _reflection(self) -> str | None:
        kept = self.saved.get(REFLECTION)
        return str(kept[1]) if isinstance(kept, list) and kept[:1] == [self.target.bank] else None

    def _parts(self) -> list[Paragraph]:
        settings = self.workspace.settings
        page_set = self._page_set if settings.hindsight_pages_enabled else PageSet()
        if self._matched[0] != (asked := (self._turn, page_set.pages, self._commits)):
            self._matched = asked, self._match(page_set)
        shows_handoff = settings.hindsight_handoff_enabled and self._turn <= HANDOFF_TURNS
        reflection = self._reflection if settings.hindsight_auto_reflect else None
        index = [
            f"{page.node.name}: {(page.node.description or '')[:100] if page.body else 'not written yet'}"
            for page in page_set.pages
        ]
        return [
            Paragraph(HANDOFF_HEADING, self._handoff if shows_handoff else []),
            Paragraph(
                "What memory concluded about this chat's first task:", [reflection] if reflection else []
            ),
            *self._matched[1],
            Paragraph("The project's knowledge pages:", index if self._shows_index else []),
        ]

    def _match(self, page_set: PageSet) -> list[Paragraph]:
        sections = self._find("page_match", page_set.index)
        commits = self._find("commit_match", self._commits)
        said = [f"{c.source}: {self.workspace.clean(c.text)[:LONGEST_MESSAGE]}" for c in commits]
        return [
            Paragraph("From the knowledge pages:", [cited(section) for section in sections]),
            Paragraph("From the git history:", said),
        ]

    def _find(self, action: str, index: SectionIndex) -> list[Section]:
        if not (index and self._message):
            return []
        clock, floor = self.memory.backend.clock, self.workspace.settings.hindsight_page_min_score
        started = clock()
        found = index.match(self._message, floor, MOST_SECTIONS)
        outcome, chat = (Outcome.OK, self.chat) if found else (Outcome.EMPTY, "")
        chars = sum(len(section.text) for section in found)
        self._report(action, outcome, chat, clock() - started, items=len(found), chars_received=chars)
        return found

    def _report(self, action: str, outcome: str, chat: str, seconds: float, **figures: Any) -> None:
        self.memory.backend.events.emit(Activity(action, outcome, self.target.bank, chat, seconds, **figures))

    async def _read_pages(self, projects: Projects) -> None:
        self._page_set = projects.pages.known(self.workspace)
        with projects.services.recorded("pages", self.workspace, self.chat) as summary:
            self._page_set = page_set = await projects.pages.read(self.workspace)
            summary.items, summary.chars = len(page_set.pages), sum(len(page.body) for page in page_set.pages)

    async def _read_handoff(self, projects: Projects) -> None:
        workspace, handoffs = self.workspace, projects.handoffs
        if handoffs.of_chat(workspace, self.chat):
            return  # Not a new chat, but one that goes on after a restart.
        with projects.services.recorded("handoff", workspace, self.chat) as summary:
            if snapshot := handoffs.last_here(workspace):
                self._handoff, summary.items = snapshot.items(), len(snapshot.items())
            if snapshot := await handoffs.newer_in_bank(workspace, snapshot):
                self._handoff = snapshot.items()
            summary.items, summary.chars = len(self._handoff), sum(map(len, self._handoff))

    async def _read_commits(self, projects: Projects) -> None:
        workspace, services = self.workspace, projects.services
        if not (repository := await services.repository(workspace)):
            return
        with services.recorded("commit_index", workspace, "") as summary:
            if await projects.has_history(workspace, repository):
                self._commits = SectionIndex([])
            elif not self._commits:
                self._commits = await services.blocking(lambda: commit_index(workspace, repository))
            summary.items = len(self._commits)

    async def _reflect(self, message: str, projects: Projects) -> None:
        workspace, parts = self.workspace, projects.services.parts
        with projects.services.recorded("reflect", workspace, self.chat) as summary:
            request = reflect_request(workspace.settings) | {"query": message}
            reflection = await parts.recaller.reflect(workspace, parts.banks.target(workspace), request)
            text = reflection.text.strip()
            self.saved[REFLECTION] = [self.target.bank, text[: workspace.settings.hindsight_max_block_chars]]
            summary.items, summary.chars = int(bool(text)), len(text)
