"""SIGKILL at random moments. MINDCRAFT_TEST_KILLS sets how many, and `pytest -s` prints where they fell."""

import os
import random
import signal
import subprocess
import time

import pytest

from mindcraft_jax import train
from tests.encoders.made_up_bert import shared_bert
from tests.paths import ROOT
from tests.small import small_config
from tests.training.runs import assert_identical, observed, train_words

KILLS = int(os.environ.get("MINDCRAFT_TEST_KILLS", "3"))
KILLS_A_RUN = 4
EPOCHS = 14


def kill_at_random(command, rng, aim):
    """Times a save and the steps after it, then kills within the next such stretch. True if in a save."""
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        events = (line.split()[1] for line in process.stdout if line.startswith("event sav"))
        try:
            times = [next(events) and time.monotonic() for _ in range(3 if aim == "save" else 4)]
            time.sleep(rng.uniform(0, times[-2] - times[-3]))
        finally:
            process.kill()
        seen = len(times) + len(list(events))
    assert process.returncode == -signal.SIGKILL
    return seen % 2 == 1


@pytest.mark.slow
@pytest.mark.parametrize("text_training", ["frozen", "lora", "full"])
def test_killed_runs_finish_bit_identical_to_an_unbroken_one(text_training, small_data, tmp_path):
    settings = {"epochs": EPOCHS}
    if text_training != "frozen":
        settings |= {"text_encoder": shared_bert(), "text_training": text_training}
    words = [f"{key}={value}" for key, value in settings.items()]
    config, rng, in_a_save = small_config(**settings), random.Random(0), 0
    train(config, small_data, tmp_path / "unbroken")
    for first in range(0, KILLS, KILLS_A_RUN):
        workdir = tmp_path / f"run{first}"
        command = observed(*train_words(small_data, workdir, *words, "checkpoint_seconds=0"))
        for kill in range(first, min(first + KILLS_A_RUN, KILLS)):
            in_a_save += kill_at_random(command, rng, aim="steps" if kill % 2 else "save")
        assert not (workdir / "result.json").exists()
        train(config, small_data, workdir)
        assert_identical(workdir, tmp_path / "unbroken")
    print(f"{in_a_save} of {KILLS} kills fell in a save")
