"""The users: each opens a chat in some project, talks for a few turns, removes it and opens the next."""

import itertools
import re
import time
from collections import defaultdict, deque
from contextlib import suppress

import httpx

from tests.harness import answer, tool
from tests.services.rig import LONG_ANSWER

from .record import MARK, Turn
from .rig import PROJECTS

TOPICS = ("kilns", "ferries", "orchards", "telescopes")
TOOLS = {
    "": 6,
    "memory_save": 7,
    "memory_delete": 3,
    "memory_load": 1,
    "hindsight_retain": 2,
    "hindsight_recall": 1,
}
MOST_TURNS = 4
LONGEST_PAUSE = 8
RETAIN = re.compile(r"Hindsight retain: (\w+)")


class Chats:
    def __init__(self, rig):
        self._rig = rig
        self._numbers = itertools.count(1)
        self._deletable = defaultdict(deque)

    def talk(self, chance, done):
        while not done.is_set():
            self._rig.up.wait()
            with self._rig.unless_killed():
                self._one_chat(chance, done)

    def greet(self, project):
        """One plain turn, whose memorize job also runs the project's queued ones."""
        chat = self._rig.host.chat(project)
        self._say(chat, Turn(number=next(self._numbers), project=project, chat=chat.id), TOPICS[0], [])
        chat.remove()

    def _one_chat(self, chance, done):
        project = chance.choice(PROJECTS)
        chat = self._rig.host.chat(project)
        try:
            kills = len(self._rig.record.of_host("kill"))
            for _ in range(chance.randint(1, MOST_TURNS)):
                # A kill may have come before the host had saved the chat, and with it the chat's project.
                if done.wait(chance.uniform(0, LONGEST_PAUSE)) or self._killed_since(kills):
                    return
                turn = Turn(number=next(self._numbers), project=project, chat=chat.id)
                turn.has_fact, topic = chance.random() < 0.6, chance.choice(TOPICS)
                [turn.tool] = chance.choices(list(TOOLS), list(TOOLS.values()))
                self._say(chat, turn, topic, self._steps(turn, topic))
        finally:
            self._rig.up.wait()
            chat.remove()

    def _killed_since(self, kills):
        return not self._rig.up.is_set() or len(self._rig.record.of_host("kill")) > kills

    def _steps(self, turn, topic):
        if turn.tool == "memory_delete":
            try:
                turn.target, memory_id = self._deletable[turn.project].popleft()
            except IndexError:
                turn.tool = "memory_save"
            else:
                return [tool(turn.tool, ids=memory_id)]
        arguments = {
            "memory_save": {"text": f"About {topic}: {turn.mark('s')}."},
            "memory_load": {"query": topic},
            "hindsight_retain": {"content": f"A note on {topic}: {turn.mark('n')}."},
            "hindsight_recall": {"query": topic},
        }
        return [tool(turn.tool, **arguments[turn.tool])] if turn.tool else []

    def _say(self, chat, turn, topic, steps):
        rig = self._rig
        fact = f"The project uses {topic} {turn.mark('f')}. " if turn.has_fact else ""
        message = {"context": chat.id, "text": f"{fact}What about {topic}, {turn.mark('q')}?"}
        rig.host.provider.script(chat.id, [*steps, answer(f"{turn.mark('a')}. {LONG_ANSWER}")])
        lines_before = len(chat.log())
        turn.started = time.time()
        rig.open_turns.add(turn.number)
        rig.record.turns.append(turn)
        try:
            with suppress(httpx.TransportError):  # The checker asks whether a kill explains it.
                reply = rig.host.post("/api/message", message)
                turn.answered = reply.is_success and turn.mark("a") in reply.text
                turn.error = "" if turn.answered else reply.text
        finally:
            turn.ended = time.time()
            rig.open_turns.discard(turn.number)
        self._read_prompts(chat, turn)
        lines = chat.log()[lines_before:]
        retains = [found[1] for line in lines if (found := RETAIN.match(line["content"]))]
        # A note has a line of its own.
        turn.retained = len(retains) > turn.noted and set(retains) <= {"queued", "stored"}
        for line in lines:
            if line["type"] == "error" or "Critical error" in line["heading"]:
                turn.error = line["content"]

    def _read_prompts(self, chat, turn):
        """A tool's result counts once the model has seen it, even if the turn is cut short after that."""
        for prompt in chat.prompts():
            _, asked, since = prompt.partition(f"{turn.mark('q')}?")
            if asked:
                turn.seen.update(MARK.findall(prompt))
                turn.result = since.partition('"tool_result"')[2][:300]
        if turn.saved_id:
            self._deletable[turn.project].append((turn.mark("s"), turn.saved_id))
