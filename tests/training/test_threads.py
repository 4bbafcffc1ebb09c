"""Two threads that import at once can deadlock, so no worker thread is the first to import anything."""

import shutil
import subprocess
import sys

import pytest

from tests.paths import ROOT

WATCHED = """
import sys, threading

def watch(event, arguments):
    if event == "import" and threading.current_thread() is not threading.main_thread():
        print("imported by a worker:", arguments[0], flush=True)

sys.addaudithook(watch)
from mindcraft_jax.cli._main import main
sys.exit(main())
"""


@pytest.mark.slow
@pytest.mark.parametrize("command", [["train"], ["sweep", "seeds=2"]], ids=lambda words: words[0])
def test_with_video_in_a_fresh_process(command, tmp_path):
    data = shutil.copytree(ROOT / "tests" / "data" / "format-1" / "data", tmp_path / "data")
    words = [command[0], "grounded", "--data-dir", data, "--workdir", tmp_path / "run", *command[1:]]
    settings = ["inputs=D+V", "task=status", "width=2", "epochs=1"]
    done = subprocess.run(
        [sys.executable, "-c", WATCHED, *words, *settings],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert "imported by a worker" not in done.stdout
