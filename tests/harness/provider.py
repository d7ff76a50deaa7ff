"""A model provider on loopback, whose models record their requests and fail on demand."""

import functools
import json
import math
import re
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from .endpoint import Endpoint
from .replies import DEFAULT_UTILITY_REPLIES, answer, prompt_kind
from .vectors import embed

ROLES = ("chat", "utility", "embedding")
DEFAULT_DIMENSION = 384
CHARS_PER_TOKEN = 4
CHAT_MARKER = re.compile(r"\[test chat (\w+)\]")
ERRORS = {
    400: ("The request is not valid for this model.", "invalid_request"),
    401: ("Incorrect API key provided.", "invalid_api_key"),
    422: ("encoding_format: Input should be 'float' or 'base64'.", "unprocessable_entity"),
    429: ("Rate limit reached for requests.", "rate_limit_exceeded"),
    500: ("The server had an error while processing your request.", "server_error"),
}
OVERFLOW = (
    "This model's maximum context length is {limit} tokens. However, your messages resulted in "
    "{tokens} tokens. Please reduce the length of the messages."
)


@dataclass
class Request:
    role: str
    model: str
    body: dict = field(repr=False)
    texts: list[str] = field(repr=False)  # The inputs to embed, or each message's content.
    status: int | None = None  # None until it is answered.
    hanging: bool = False
    abandoned: bool = False  # The caller closed the connection while the request hung.

    @property
    def text(self):
        return "\n".join(self.texts)

    @property
    def message(self):
        return self.texts[-1]

    @property
    def kind(self):
        return prompt_kind(self.texts[0]) if self.role == "utility" else None

    @property
    def chat_id(self):
        found = self.role == "chat" and CHAT_MARKER.search(self.texts[0])
        return found[1] if found else None

    @property
    def tokens(self):
        size = max(map(len, self.texts)) if self.role == "embedding" else len(self.text)
        return math.ceil(size / CHARS_PER_TOKEN)


@dataclass
class Fault:
    role: str
    how: str | int
    model: str | None
    kind: str | None
    when: Callable[[Request], bool] | None
    times: float
    seconds: float
    tokens: int
    message: str | None
    body: dict | None
    headers: dict | None

    def covers(self, role, model):
        return self.role == role and self.model in (None, model)

    def hits(self, request):
        return (
            self.times > 0
            and self.covers(request.role, request.model)
            and self.kind in (None, request.kind)
            and (self.when is None or self.when(request))
        )


class Provider:
    def __init__(self):
        self.dimensions = defaultdict(lambda: DEFAULT_DIMENSION)
        self.lengths = defaultdict(lambda: 1)
        self._utility_replies = dict(DEFAULT_UTILITY_REPLIES)
        self._scripts = defaultdict(deque)
        self._requests = []
        self._faults = []
        self._endpoints = {}
        self._lock = threading.Lock()
        self._closed = False

    def port(self, role, model):
        """Each model has a port of its own, so that one can refuse connections alone."""
        if (role, model) not in self._endpoints:
            self._endpoints[role, model] = Endpoint(functools.partial(self._serve, role, model))
            self._apply_refusals()
        return self._endpoints[role, model].port

    def fail(
        self,
        role,
        how,
        *,
        model=None,
        kind=None,
        when=None,
        times=math.inf,
        seconds=1,
        tokens=0,
        message=None,
        body=None,
        headers=None,
    ):
        """`how` is "hang", "slow" (`seconds`), "refuse", "window" (`tokens`) or an HTTP status.

        With a `body`, any status goes, and the reply is that and `headers`.
        """
        if role not in ROLES or not (body or how in ("hang", "slow", "refuse", "window", *ERRORS)):
            raise ValueError(f"No such fault: {role} {how}")
        with self._lock:
            fault = Fault(role, how, model, kind, when, times, seconds, tokens, message, body, headers)
            self._faults.insert(0, fault)
        self._apply_refusals()

    def heal(self, role=None, *, model=None):
        """Remove faults, and answer the requests that they hold."""
        with self._lock:
            self._faults = [
                f for f in self._faults if role not in (None, f.role) or model not in (None, f.model)
            ]
            self.release(role, model=model)
        self._apply_refusals()

    def release(self, role=None, *, model=None):
        """Answer the requests that hang now. Later ones hang again."""
        for request in self.hanging(role, model=model):
            request.hanging = False

    def reply(self, kind, value):
        """Set the utility reply to one kind of prompt: text, JSON data, or a function of the request."""
        if kind not in self._utility_replies:
            raise ValueError(f"No such kind of prompt: {kind}")
        self._utility_replies[kind] = value

    def script(self, chat_id, steps):
        self._scripts[chat_id] = deque(steps)

    def requests(self, role=None, *, model=None, kind=None):
        return [
            request
            for request in list(self._requests)
            if role in (None, request.role) and model in (None, request.model)
            if kind is None or kind == request.kind
        ]

    def hanging(self, role=None, *, model=None, kind=None):
        return [request for request in self.requests(role, model=model, kind=kind) if request.hanging]

    def forget_requests(self):
        with self._lock:
            self._requests = self.hanging()

    def close(self):
        self._closed = True
        for endpoint in self._endpoints.values():
            endpoint.close()

    def _apply_refusals(self):
        for (role, model), endpoint in self._endpoints.items():
            if any(fault.how == "refuse" and fault.covers(role, model) for fault in self._faults):
                endpoint.refuse()
            else:
                endpoint.listen()

    def _serve(self, role, model, exchange, body):
        request = Request(role, model, body, _texts(body))
        with self._lock:
            fault = next((fault for fault in self._faults if fault.hits(request)), None)
            if fault:
                fault.times -= 1
                request.hanging = fault.how == "hang"
            self._requests.append(request)
        self._hold(request, exchange, lambda: request.hanging)
        if fault and fault.how == "slow":
            time.sleep(fault.seconds)
        if request.abandoned:
            return
        if fault and fault.body:
            request.status = fault.how
            exchange.send_reply(fault.how, fault.body, fault.headers)
        elif fault and fault.how in ERRORS:
            request.status = fault.how
            message, code = ERRORS[fault.how]
            exchange.send_error_reply(fault.how, fault.message or message, code)
        elif fault and fault.how == "window" and request.tokens > fault.tokens:
            request.status = 400
            message = (fault.message or OVERFLOW).format(limit=fault.tokens, tokens=request.tokens)
            exchange.send_error_reply(400, message, "context_length_exceeded")
        elif role == "embedding":
            request.status = 200
            vectors = [embed(text, self.dimensions[model], self.lengths[model]) for text in request.texts]
            exchange.send_vectors(model, vectors)
        else:
            content = self._chat_reply(request, exchange) if role == "chat" else self._utility_reply(request)
            request.status = 200
            exchange.send_completion(model, content, stream=body.get("stream"))

    def _hold(self, request, exchange, held):
        while held() and not request.abandoned:
            time.sleep(0.02)
            request.abandoned = self._closed or exchange.caller_left()
        request.hanging = False

    def _chat_reply(self, request, exchange):
        script = self._scripts[request.chat_id]
        step = script.popleft() if script else answer()
        time.sleep(step.delay)
        self._hold(request, exchange, lambda: step.gate and not step.gate.is_set())
        return step.content

    def _utility_reply(self, request):
        reply = self._utility_replies[request.kind]
        reply = reply(request) if callable(reply) else reply
        return reply if isinstance(reply, str) else json.dumps(reply)


def _texts(body):
    if "requests" in body:  # Gemini's.
        return [part["text"] for request in body["requests"] for part in request["content"]["parts"]]
    if "input" in body:
        return [str(text) for text in (body["input"] if isinstance(body["input"], list) else [body["input"]])]
    contents = [message["content"] for message in body["messages"]]
    return [c if isinstance(c, str) else "".join(part.get("text", "") for part in c) for c in contents]
