"""`mindcraft download`, against a stand-in for the Hub on the loopback address."""

import hashlib
import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from huggingface_hub import constants

from mindcraft_jax.data.dataset import Dataset
from tests.paths import SAMPLES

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


@pytest.fixture
def hub(monkeypatch, tmp_path):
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


def test_a_downloaded_zip_builds(mindcraft, hub, built_samples, tmp_path, data_dir):
    hub.files["deep/whatever.zip"] = Path(
        shutil.make_archive(tmp_path / "zipped", "zip", SAMPLES)
    ).read_bytes()
    done = mindcraft("download", tmp_path / "games")
    assert f"at commit {COMMIT}: 3 files" in done.out
    assert {name: (tmp_path / "games" / name).read_bytes() for name in hub.files} == hub.files
    assert mindcraft("build", tmp_path / "games", "--data-dir", data_dir).code == 0
    assert Dataset(data_dir).fingerprint == Dataset(built_samples).fingerprint


def test_a_broken_download_fails_and_the_next_fetches_only_the_rest(mindcraft, hub, tmp_path):
    hub.withheld = {"any/name é.bin"}
    assert mindcraft("download", tmp_path / "games").code == 2
    hub.withheld = set()
    assert mindcraft("download", tmp_path / "games").code == 0
    assert sorted(hub.sent) == sorted(hub.files)


@pytest.mark.parametrize("words", [("--repo", "nobody/absent"), ("--revision", "absent")])
def test_an_unknown_repository_or_revision_is_one_message(mindcraft, hub, tmp_path, words):
    done = mindcraft("download", tmp_path / "games", *words)
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert "absent" in done.err
    assert not (tmp_path / "games").exists()


def test_without_a_network_a_folder_with_files_is_not_taken_for_done(mindcraft, hub, tmp_path):
    (tmp_path / "something").touch()
    hub.shutdown()
    hub.server_close()
    done = mindcraft("download", tmp_path)
    assert done.code == 2
    assert "Cannot download" in done.err


def test_a_users_file_is_never_replaced_and_our_own_is_updated(mindcraft, hub, tmp_path, monkeypatch):
    readme = tmp_path / "out" / "README.md"
    readme.parent.mkdir()
    readme.write_text("my project")
    refused = mindcraft("download", readme.parent)
    assert (refused.code, str(readme) in refused.err, hub.sent) == (2, True, [])
    assert readme.read_text() == "my project"

    readme.unlink()
    assert mindcraft("download", readme.parent).code == 0
    monkeypatch.setitem(globals(), "COMMIT", "1" * 40)
    hub.files["README.md"] = b"more games"
    assert (mindcraft("download", readme.parent).code, readme.read_text()) == (0, "more games")

    readme.write_text("more games, and my notes")
    os.utime(readme, (2**32, 2**32))  # the Hub's client overlooks an edit within a second of its download
    assert (mindcraft("download", readme.parent).code, readme.read_text()) == (2, "more games, and my notes")
