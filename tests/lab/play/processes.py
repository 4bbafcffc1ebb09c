"""`mindcraft play` as a real process, with a faster clock."""

import subprocess
import sys
from contextlib import contextmanager

from mindcraft_jax.lab.play.journal import Journal
from mindcraft_jax.lab.play.pair import Pair
from mindcraft_jax.lab.play.settings import Settings
from mindcraft_jax.lab.play.study import STUDY_FOLDER, Study
from tests.lab.play.browsers import program
from tests.paths import ROOT
from tests.ports import free_port

COMMAND = """
import sys
from mindcraft_jax.cli._main import main
from mindcraft_jax.lab.play import live_pair
live_pair.SECOND = float(sys.argv[1])
code = main(["play", *sys.argv[2:]])
assert "jax" not in sys.modules
sys.exit(code)
"""
# It makes a certificate of its own, contacts nobody, and changes nothing outside its folder.
CADDYFILE = """
{{
    admin off
    local_certs
    skip_install_trust
    ocsp_stapling off
    auto_https disable_redirects
    servers {{
        protocols h1 h2
    }}
}}
https://127.0.0.1:{port} {{
    bind 127.0.0.1
    tls internal
    handle_path /study/* {{
        reverse_proxy 127.0.0.1:{server_port}
    }}
}}
"""


class Server:
    """Each `start` runs the same command."""

    def __init__(self, out, *options, second):
        self.second, self.port = second, free_port()
        self.arguments = list(map(str, (out, "--port", self.port, *options)))

    def start(self, *more, log=None):
        """Returns the links, by whose they are."""
        command = [sys.executable, "-c", COMMAND, str(self.second), *self.arguments, *map(str, more)]
        self.process = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=log, text=True)
        assert self.process.stdout.readline().startswith("Serving")
        self.links = {}
        while "Experimenter" not in self.links:
            holder, link = self.process.stdout.readline().split(": ")
            self.links[holder] = link.strip()
        return self.links

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            self.kill()


@contextmanager
def tls_proxy(folder, port, server_port):
    """Caddy, which serves `server_port` at `https://127.0.0.1:port/study`."""
    folder.mkdir()
    (folder / "Caddyfile").write_text(CADDYFILE.format(port=port, server_port=server_port))
    homes = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(folder))
    with subprocess.Popen([program("caddy"), "run"], cwd=folder, env=homes, stderr=subprocess.PIPE) as caddy:
        try:
            assert any(b"certificate obtained successfully" in line for line in caddy.stderr)
            yield
        finally:
            caddy.kill()


def on_disk(out, number=1):
    """A pair as its journal has it, whether or not a server is running."""
    history = []
    Journal(out / STUDY_FOLDER / "study.jsonl", [Settings]).replay(history.append)
    pair = Pair(number, history[-1])
    Study(out, history[-1]).pair_journal(number).replay(pair.apply)
    return pair


def files_with(out, text):
    """Every file under `out` that holds `text`, hidden or not."""
    return [path for path in out.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
