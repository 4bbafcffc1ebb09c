"""Runs the commands in a JSON list one after another, in one process, until one fails.

The run whose folder ends with PAUSED_RUN pauses at update 26 until it is told to stop.
"""

import json
import os
import sys

from mindcraft_jax.cli._main import main
from mindcraft_jax.training.run import Run
from tests.training.runs import wait_for

count_updates = Run.count_updates


def pausing(run, *arguments):
    count_updates(run, *arguments)
    if run.progress.step == 26 and str(run.folder.path).endswith(os.environ.get("PAUSED_RUN", "no run")):
        print("event waiting", flush=True)
        wait_for(lambda: run.stopping)


Run.count_updates = pausing
for words in json.loads(sys.argv[1]):
    if code := main(words):
        sys.exit(code)
