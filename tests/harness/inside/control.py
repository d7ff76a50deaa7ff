"""Runs functions that the tests send as source text, each in a thread of its own."""

import asyncio
import inspect
import json
import socketserver
import threading
import traceback

_starting = threading.Lock()  # Two calls that start one of the host's loops at once can lose it.


class Call(socketserver.StreamRequestHandler):
    def handle(self):
        threading.current_thread().name = "harness-call"
        try:
            reply = json.dumps({"result": run(json.loads(self.rfile.readline()))}, default=plain)
        except BaseException as error:
            reply = json.dumps({"traceback": traceback.format_exc(), "type": type(error).__name__})
        self.wfile.write(reply.encode() + b"\n")


def plain(value):
    return value.tolist() if hasattr(value, "tolist") else str(value)


def run(request):
    namespace = {"__name__": "harness_call"}
    # The padding makes a traceback point at the test's own lines.
    exec(compile("\n" * (request["line"] - 1) + request["source"], request["file"], "exec"), namespace)
    result = namespace[request["name"]](*request["arguments"], **request["keywords"])
    if not inspect.iscoroutine(result):
        return result
    if request["loop"]:
        from helpers.defer import EventLoopThread

        with _starting:
            thread = EventLoopThread(request["loop"])
        return thread.run_coroutine(result).result()
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    try:
        return loop.run_until_complete(result)
    finally:
        loop.close()


class Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128


def serve(path):
    server = Server(path, Call)
    threading.Thread(target=server.serve_forever, args=(None,), name="harness-control", daemon=True).start()
