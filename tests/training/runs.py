"""Starts, interrupts and compares small runs."""

import json
import signal
import sys
import time
from unittest import mock

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest

from mindcraft_jax import train
from mindcraft_jax.errors import Preempted
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.runs.metrics_log import read_metrics
from mindcraft_jax.training.run import Run
from tests.small import SMALL_OVERRIDES, best_weights


def train_words(data, workdir, *overrides):
    """The command line of `small_config`, whose stopping rule is not the preset's."""
    settings = [*SMALL_OVERRIDES, "min_epochs=100", "patience=20", *overrides]
    return ["train", "transformer", "--data-dir", data, "--workdir", workdir, *settings]


def observed(*words):
    """The command that runs `mindcraft WORDS` in a new process, from the repository's root."""
    return [sys.executable, "-m", "tests.training.observed", *map(str, words)]


def at_step(step, action):
    """Calls `action` once, when a run has counted that many steps."""
    count_updates, pending = Run.count_updates, [action]

    def counting(run, *arguments):
        count_updates(run, *arguments)
        if pending and run.progress.step >= step:
            pending.pop()()

    return mock.patch.object(Run, "count_updates", counting)


def sigterm():
    assert callable(signal.getsignal(signal.SIGTERM)), "SIGTERM would end this process"
    signal.raise_signal(signal.SIGTERM)


def train_until(step, config, data, workdir):
    with at_step(step, sigterm), pytest.raises(Preempted):
        train(config, data, workdir)


def saved_steps(workdir):
    names = [path.name for path in (workdir / "checkpoints" / "latest").iterdir()]
    return sorted(int(name) for name in names if name.isdecimal())


def metrics(workdir):
    return [line | {"seconds": 0} for line in read_metrics(RunFolder(workdir))]


def losses(workdir):
    return [line["loss"] for line in metrics(workdir)]


def last_arrays(workdir):
    """The last checkpoint's weights, optimiser and best weights, as Orbax itself reads them."""
    folder = workdir / "checkpoints" / "latest" / str(saved_steps(workdir)[-1])
    return ocp.PyTreeCheckpointer().restore(folder / "arrays")


def assert_identical(workdir, unbroken):
    for read in (last_arrays, best_weights):
        jax.tree.map(np.testing.assert_array_equal, read(workdir), read(unbroken))
    assert metrics(workdir) == metrics(unbroken)
    results = [json.loads((folder / "result.json").read_text()) for folder in (workdir, unbroken)]
    assert results[0] == results[1]


def wait_for(condition, patience=600):
    """The patience only keeps a broken test from hanging."""
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.2)
