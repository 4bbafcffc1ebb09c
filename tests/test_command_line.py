import subprocess
import sys

from tests.paths import ROOT

LATE_ERRORS = """
from mindcraft_jax.cli._main import main

class Late:
    def __init__(self, message):
        self.message = message

    def __del__(self):
        raise RuntimeError(self.message)

main(["inspect", "nowhere"])
Late("Event loop is closed")
Late("something else")
"""


def test_only_a_closed_event_loop_is_kept_out_of_the_output():
    done = subprocess.run([sys.executable, "-c", LATE_ERRORS], cwd=ROOT, capture_output=True, text=True)
    assert "something else" in done.stderr and "Event loop" not in done.stderr
