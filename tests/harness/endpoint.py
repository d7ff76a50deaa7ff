"""One loopback port that speaks OpenAI's wire format, and can refuse connections without losing the port."""

import json
import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Exchange(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with suppress(ConnectionError):  # Hosts are killed and calls abandoned on purpose.
            self.server.serve(self, body)

    def log_message(self, *_):
        pass

    def caller_left(self):
        """The request was read in full, so anything readable now is the end of the stream."""
        return bool(select.select([self.connection], [], [], 0)[0])

    def send_error_reply(self, status, message, code):
        error = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
        self._send(status, json.dumps({"error": error}))

    def send_reply(self, status, body, headers):
        self._send(status, json.dumps(body), headers=headers)

    def send_vectors(self, model, vectors):
        if self.path.endswith("/api/embed"):  # Ollama's own route.
            return self._send(200, json.dumps({"embeddings": vectors, "prompt_eval_count": 1}))
        data = [{"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        return self._send(200, json.dumps({"object": "list", "model": model, "data": data, "usage": usage}))

    def send_completion(self, model, content, *, stream):
        message = {"role": "assistant", "content": content}
        choice = {"index": 0, "finish_reason": "stop", "delta" if stream else "message": message}
        reply = {"id": "mock", "created": 0, "model": model, "choices": [choice]}
        if stream:
            chunk = json.dumps({**reply, "object": "chat.completion.chunk"})
            self._send(200, f"data: {chunk}\n\ndata: [DONE]\n\n", "text/event-stream")
        else:
            usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
            self._send(200, json.dumps({**reply, "object": "chat.completion", "usage": usage}))

    def _send(self, status, text, content_type="application/json", headers=None):
        payload = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(payload)))
        # By default the client still retries, without its pauses.
        for name, value in (headers or {"Retry-After-Ms": "1"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


class Endpoint:
    def __init__(self, serve):
        self._serve = serve
        self._server = None
        self._placeholder = None
        self.port = 0
        self.listen()

    def listen(self):
        if self._server:
            return
        self.close()
        self._server = Server(("127.0.0.1", self.port), Exchange)
        self._server.serve = self._serve
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def refuse(self):
        self.close()
        self._placeholder = socket.socket()
        self._placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._placeholder.bind(("127.0.0.1", self.port))

    def close(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
        if self._placeholder:
            self._placeholder.close()
        self._server = self._placeholder = None
