"""A chat server on loopback that says what a test tells it to."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ScriptedServer(ThreadingHTTPServer):
    """`respond(body)` gives a reply's text, a whole choice, or (status, error message or whole body)."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.bodies, self.paths, self.keys = [], [], set()
        self.model, self.listed, self.usage = "tiny-1", [], lambda body: None
        self.respond = lambda body: "NOT_SURE" if "NOT_SURE" in str(body["messages"][-1]) else "YES"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, {"data": self.server.listed})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self.server.paths.append(self.path)
        self.server.keys.add(self.headers["Authorization"])
        given = self.server.respond(body)
        if isinstance(given, str):
            given = {"message": {"role": "assistant", "content": given}, "finish_reason": "stop"}
        if isinstance(given, tuple):
            status, said = given
            self._send(status, {"error": {"message": said}} if isinstance(said, str) else said)
        else:
            self._send(
                200, {"model": self.server.model, "choices": [given], "usage": self.server.usage(body)}
            )

    def _send(self, status, content):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ScriptedServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
