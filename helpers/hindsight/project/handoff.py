"""Where each chat stopped.

Every turn rewrites the chat's snapshot as a draft in the outbox, which queues it once the chat has been idle
for long enough. So a restart loses none, and no timer is needed. A copy stays in the table `handoffs`, from
which this machine's next chat reads at once, whether or not the server has it yet.
"""

import hashlib
import json
import time
from dataclasses import dataclass, field
from uuid import uuid4

from ..banks import named_target
from ..recall.block import without_blocks
from ..recall.query import REDACTION_MARGIN
from ..workspace import Workspace
from .services import Services

KIND = "handoff"
REQUEST_CHARS, CONCLUSION_CHARS, ITEM_CHARS = 400, 800, 220
SHORTEST_REQUEST = 60
MOST_REQUESTS = 50
KEPT_SECONDS = 30 * 86_400
_SCHEMA = """
CREATE TABLE IF NOT EXISTS handoffs (
    id TEXT PRIMARY KEY,
    place TEXT NOT NULL,
    chat TEXT NOT NULL,
    at REAL NOT NULL,
    requests TEXT NOT NULL,
    conclusion TEXT NOT NULL
)
"""


@dataclass
class Snapshot:
    id: str = field(default_factory=lambda: f"a0-handoff-{uuid4().hex}")
    at: float = 0.0
    requests: list[str] = field(default_factory=list)
    conclusion: str = ""

    def text(self, project: str, limit: int) -> str:
        """When the requests do not fit they are cut evenly, and then the oldest but the first go."""
        first = f"Where a chat stopped. Project: {_cut(project, 80) or 'none'}"
        last = [f"Conclusion: {_cut(self.conclusion, min(CONCLUSION_CHARS, limit * 8 // 15))}"]
        last = last if self.conclusion else []
        room, label = limit - len("\n".join([first, *last])), "\nRequest: "
        count = min(len(self.requests), room // (len(label) + SHORTEST_REQUEST)) or 1
        requests = self.requests[:1] + self.requests[1 - count :] if count > 1 else self.requests[-1:]
        share = next(
            size
            for size in range(REQUEST_CHARS, 0, -1)
            if sum(len(label) + min(len(request), size) for request in requests) <= room
        )
        return "\n".join([first + "".join(label + _cut(request, share) for request in requests), *last])

    @classmethod
    def parse(cls, document_id: str, at: float, text: str) -> "Snapshot":
        lines = [line.partition(": ") for line in text.splitlines()]
        requests = [value for label, _, value in lines if label == "Request"]
        return cls(document_id, at, requests, "".join(v for label, _, v in lines if label == "Conclusion"))

    def items(self) -> list[str]:
        began = [f"It began with: {request}" for request in self.requests[:-1][:1]]
        asked = [f"Last request: {request}" for request in self.requests[-1:]]
        ended = f"Conclusion: {self.conclusion}" if self.conclusion else "That request was not answered."
        return [_cut(item, ITEM_CHARS) for item in (*began, *asked, ended)]


class Handoffs:
    def __init__(self, services: Services) -> None:
        self._services, self._database = services, services.parts.database
        self._database.execute(_SCHEMA)

    def note_request(self, workspace: Workspace, chat: str, message: str) -> None:
        snapshot = self.of_chat(workspace, chat) or Snapshot()
        if request := _line(workspace, message, REQUEST_CHARS):
            requests = [*snapshot.requests, request]
            snapshot.requests, snapshot.conclusion = requests[:1] + requests[1:][1 - MOST_REQUESTS :], ""
            self._keep(workspace, chat, snapshot)

    def note_conclusion(self, workspace: Workspace, chat: str, answer: str) -> None:
        snapshot, conclusion = self.of_chat(workspace, chat), _line(workspace, answer, CONCLUSION_CHARS)
        if not snapshot and len(conclusion) >= SHORTEST_REQUEST:  # A bare "continue" took up the last chat.
            last = self.last_here(workspace)
            snapshot = Snapshot(requests=last.requests if last else ["continue"])
        # "Go ahead" can bring the real conclusion, but "you are welcome" must not replace one.
        if snapshot and conclusion and (not snapshot.conclusion or len(conclusion) >= SHORTEST_REQUEST):
            snapshot.conclusion = conclusion
            self._keep(workspace, chat, snapshot)

    def close(self, chat: str) -> None:
        """The chat was reset or removed: retain its snapshot now, and let its next message start another."""
        with self._database:
            closed = self._database.execute(
                "UPDATE handoffs SET chat = '' WHERE chat = ? RETURNING id", (chat,)
            )
            names = closed.fetchall()
        for (name,) in names:
            self._services.parts.outbox.release(name)
        self._services.parts.sender.wake()

    def of_chat(self, workspace: Workspace, chat: str) -> Snapshot | None:
        return self._newest("place = ? AND chat = ?", _place(workspace), chat)

    def last_here(self, workspace: Workspace) -> Snapshot | None:
        return self._newest("place = ?", _place(workspace))

    async def newer_in_bank(self, workspace: Workspace, than: Snapshot | None) -> Snapshot | None:
        """One that another Agent Zero left."""
        client = self._services.parts.client
        server = workspace.server
        target = await self._services.reach(workspace)
        limit = workspace.settings.hindsight_recall_http_timeout_seconds
        listed = await client.documents(server, target.bank, [workspace.clean(_tag(workspace))], limit, 5)
        dated = [
            (int(document.noted("revision")) / 1000, document.id)
            for document in listed.items
            if document.noted("revision").isdecimal() and not self._newest("id = ?", document.id)
        ]
        if not dated or (than and max(dated)[0] <= than.at):
            return None
        at, name = max(dated)
        document = await client.document(server, target.bank, name, limit)
        return Snapshot.parse(name, at, document.original_text or "")

    def _newest(self, where: str, *values: str) -> Snapshot | None:
        query = f"SELECT id, at, requests, conclusion FROM handoffs WHERE {where} ORDER BY at DESC LIMIT 1"
        row = self._database.execute(query, values).fetchone()
        return Snapshot(row[0], row[1], json.loads(row[2]), row[3]) if row else None

    def _keep(self, workspace: Workspace, chat: str, snapshot: Snapshot) -> None:
        settings, parts, place = workspace.settings, self._services.parts, _place(workspace)
        now = max(time.time(), snapshot.at + 0.002)  # Revisions must grow, also when the clock is set back.
        with self._database:
            self._database.execute(
                "DELETE FROM handoffs WHERE place = ? AND (chat = '' OR at < ?)", (place, now - KEPT_SECONDS)
            )
            row = (snapshot.id, place, chat, now, json.dumps(snapshot.requests), snapshot.conclusion)
            self._database.execute("INSERT OR REPLACE INTO handoffs VALUES (?, ?, ?, ?, ?, ?)", row)
        item = self._services.item(
            workspace,
            KIND,
            snapshot.text(workspace.clean(workspace.project), settings.hindsight_handoff_max_chars),
            "The state in which a chat between a user and Agent Zero was left",
            ["source:handoff", _tag(workspace)],
            chat=chat,
            revision=str(int(now * 1000)),
            document_id=snapshot.id,
        )
        hold = settings.hindsight_handoff_idle_seconds
        parts.retainer.queue(parts.banks.target(workspace), [item], writer=snapshot.id, hold=hold)


def _tag(workspace: Workspace) -> str:
    return f"handoff:{workspace.project}"


def _place(workspace: Workspace) -> str:
    target = named_target(workspace)
    return hashlib.sha256(json.dumps([target.server, target.bank, target.project]).encode()).hexdigest()[:32]


def _line(workspace: Workspace, text: str, limit: int) -> str:
    cleaned = workspace.clean(without_blocks(text).strip()[: limit + REDACTION_MARGIN])
    return _cut(" ".join(cleaned.split()), limit)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
