"""A stand-in for the Hugging Face Hub, on the loopback address."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

from huggingface_hub import constants

COMMIT = "c0ffee" + "0" * 34
REPO = "datasets/sled-umich/MindCraft"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        path, files = unquote(urlparse(self.path).path), self.server.files
        name = path.removeprefix(f"/{REPO}/resolve/{COMMIT}/")
        if path.startswith(f"/api/{REPO}/tree/"):
            listing = [
                {"type": "file", "path": n, "size": len(files[n]), "oid": etag(files[n])} for n in files
            ]
            body = json.dumps(listing).encode()
        elif path.startswith(f"/api/{REPO}") and "absent" not in path:
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": "sled-umich/MindCraft", "sha": COMMIT, "siblings": siblings}).encode()
        elif name in files and name not in self.server.withheld:
            body = files[name]
            self.server.sent += [name] * (self.command == "GET")
        else:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{etag(body)}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


def etag(content):
    return hashlib.sha1(content).hexdigest()


def serve(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files, server.withheld, server.sent = {"README.md": b"games", "any/name é.bin": b"123"}, set(), []
    address = f"http://127.0.0.1:{server.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()
