"""Project memory on a `Rig`, called in the host's order."""

import asyncio

from helpers.guards.bulkhead import Bulkhead
from helpers.hindsight.project.chat import ProjectChat
from helpers.hindsight.project.memory import ProjectMemory
from helpers.hindsight.project.status import status
from helpers.hindsight.project.tools import call_tool
from tests.harness import eventually

from .bank import unique
from .repository import Repo
from .rig import LONG_ANSWER, Rig, RigChat


class ProjectRig(Rig):
    def chat(self, project="shop", chat_id=None, **options):
        return Chat(self, project, chat_id or unique("chat"), **options)

    def repo(self, project="shop"):
        return Repo(self.folder / "projects" / project)

    def project_tool(self, name, project="shop", **arguments):
        workspace = self.workspace(project)
        return asyncio.run(call_tool(self.memory, None, workspace, "", f"hindsight_{name}", arguments))

    def status(self, project="shop"):
        return self.memory.submit(lambda projects: status(projects, self.workspace(project))).result()

    def run_task(self, action, project="shop", **options):
        """Has a new chat start the task `action`, and gives its outcome."""
        before = len(self.outcomes(action))
        self.chat(project, **options).ask("ok")
        return eventually(lambda: self.outcomes(action)[before:], timeout=120)[0]

    def _build(self):
        super()._build()
        backend = self.backend
        self.memory = ProjectMemory(backend, Bulkhead(backend.clock, backend.events, lambda: 8))


class Chat(RigChat):
    def __init__(self, rig, project, chat_id, saved=None, ask=None, subagent=False):
        super().__init__(rig, project, chat_id)
        self.saved = {} if saved is None else saved
        self.own = ProjectChat(rig.memory, self.workspace, self.id, self.saved, ask, subagent=subagent)

    def ask(self, message):
        """Project memory's block in the first step's prompt. Recall is not asked."""
        self.own.user_said(self.workspace, message)
        return self.step()

    def step(self):
        self.own.start()
        block = asyncio.run(self.own.block())
        self.own.prompt_built()
        return block

    def say(self, message, answer=LONG_ANSWER):
        block = self.ask(message)
        self.own.answered(answer)
        return block

    def close(self):
        self._rig.memory.close_chat(self.id)
