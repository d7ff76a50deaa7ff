"""One chat, driven through the routes that the web page uses."""

import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field

import httpx

from . import remote
from .polling import eventually


@dataclass
class Turn:
    reply: str | None
    error: str | None
    seconds: float
    prompts: list[str] = field(repr=False)  # What the chat model received, one for each step.
    log: list[dict] = field(repr=False)  # The lines that this turn added, as they were when it ended.

    @property
    def prompt(self):
        return self.prompts[-1]

    @property
    def crashed(self):
        """Whether an exception reached the host's last-resort handling."""
        return any(line["type"] == "error" or "Critical error" in line["heading"] for line in self.log)

    @property
    def clean(self):
        return self.reply is not None and not self.crashed


class PendingTurn:
    def __init__(self, chat, text):
        self._chat = chat
        self._prompts_before = len(chat.prompts())
        self._lines_before = len(chat.log())
        self._outcome = Future()
        threading.Thread(target=self._post, args=(text,), daemon=True).start()

    def _post(self, text):
        started = time.perf_counter()
        try:
            response = self._chat.host.post("/api/message", {"text": text, "context": self._chat.id})
            reply, error = (
                (response.json()["message"], None) if response.is_success else (None, response.text)
            )
        except httpx.TransportError as failure:
            reply, error = None, repr(failure)
        self._outcome.set_result((reply, error, time.perf_counter() - started))

    @property
    def done(self):
        return self._outcome.done()

    @property
    def prompts(self):
        return self._chat.prompts()[self._prompts_before :]

    def wait_for_step(self, number=1):
        """Wait until the chat model has received this turn's nth prompt, and return that."""
        eventually(lambda: len(self.prompts) >= number)
        return self.prompts[number - 1]

    def result(self, timeout=90):
        reply, error, seconds = self._outcome.result(timeout)
        log = self._chat.log()[self._lines_before :] if self._chat.host.pid else []
        return Turn(reply, error, seconds, self.prompts, log)


class Chat:
    def __init__(self, host, chat_id):
        self.host = host
        self.id = chat_id

    def send(self, text, *steps):
        """Start a turn. The chat model replies with `steps`, then with a plain answer."""
        self.host.provider.script(self.id, steps)
        return PendingTurn(self, text)

    def say(self, text, *steps):
        return self.send(text, *steps).result()

    def prompts(self):
        return [request.text for request in self.host.provider.requests("chat") if request.chat_id == self.id]

    def log(self):
        return self.host.call(remote.chat_log, self.id)

    def history(self):
        return self.host.call(remote.chat_history, self.id)

    def stop(self):
        self.host.call(remote.stop_chat, self.id)

    def reset(self):
        self.host.post("/api/chat_reset", {"context": self.id}).raise_for_status()

    def remove(self):
        self.host.post("/api/chat_remove", {"context": self.id}).raise_for_status()
