"""The command line, printing an `event` line for each view that training reads, each save and each write.

With WAIT_FOR_SIGTERM set, a new run pauses at update 26, inside its second epoch, until the signal comes.
"""

import os
import sys
from contextlib import contextmanager
from pathlib import Path

from mindcraft_jax.cli._main import main
from mindcraft_jax.data.encoding import ViewEncoder
from mindcraft_jax.experiments import single_run
from mindcraft_jax.training.run import Run

encode, save, count_updates = ViewEncoder.encode, Run._write, Run.count_updates
termination_request, requests = single_run.termination_request, []
workdir = sys.argv[sys.argv.index("--workdir") + 1]


def announce(*words):
    os.write(1, f"event {' '.join(map(str, words))}\n".encode())


def reading(encoder, view, *arguments):
    if not Path(workdir, "result.json").exists():  # the leader alone scores a finished run
        announce("read", view.game.split, view.game.name, view.observer)
    return encode(encoder, view, *arguments)


def saving(run, *arguments):
    announce("saving")
    save(run, *arguments)
    announce("saved")


def writing(event, arguments):
    changes = event in ("os.mkdir", "os.rename", "os.remove") or (
        event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    )
    if changes and str(arguments[0]).startswith(workdir):
        announce("write", arguments[0])


@contextmanager
def listening():
    with termination_request() as requested:
        requests.append(requested)
        yield requested


def pausing(run, *arguments):
    count_updates(run, *arguments)
    if run.progress.step == 26 and "WAIT_FOR_SIGTERM" in os.environ:
        announce("waiting")
        while not requests[-1].wait(0.1):
            pass


ViewEncoder.encode, Run._write, Run.count_updates, single_run.termination_request = (
    reading,
    saving,
    pausing,
    listening,
)
sys.addaudithook(writing)
sys.exit(main())
