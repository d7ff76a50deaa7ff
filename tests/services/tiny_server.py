"""Stands in for `hindsight-api` where only the process matters. It is packed into a wheel and installed."""

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Health(BaseHTTPRequestHandler):
    def do_GET(self):
        facts = {"uid": os.getuid(), "variables": dict(os.environ), "folder": os.path.realpath(".")}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"status": "healthy", "database": "connected", **facts}).encode())

    def log_message(self, *_):
        pass


def main():
    print("\x1b[38;2;0;116;217mstarted\x1b[0m with", os.environ.get("HINDSIGHT_API_LLM_API_KEY"), flush=True)
    if crash := os.environ.get("CRASH"):
        raise ValueError(crash)
    time.sleep(float(os.environ.get("DELAY", 0)))
    ThreadingHTTPServer((sys.argv[2], int(sys.argv[4])), Health).serve_forever()
