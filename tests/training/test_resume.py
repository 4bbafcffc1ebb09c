"""A run that is stopped, damaged or short of room loses nothing, and goes on exactly as it would have."""

import errno
import json
import os
import shutil
import subprocess
import threading
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mindcraft_jax import evaluate, train
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.errors import MindCraftError, Preempted
from mindcraft_jax.runs.folder import RunFolder
from mindcraft_jax.storage import StorageError
from mindcraft_jax.training import checkpoints
from mindcraft_jax.training import run as run_module
from mindcraft_jax.training import train as trainer
from mindcraft_jax.training.continuing import has_ended
from mindcraft_jax.training.devices import make_mesh
from mindcraft_jax.training.process import termination_request
from mindcraft_jax.training.run import Run
from tests.faults import failing
from tests.small import build_small, small_config
from tests.training.runs import (
    assert_identical,
    at_step,
    last_arrays,
    losses,
    metrics,
    saved_steps,
    sigterm,
    train_until,
    train_words,
    wait_for,
)


@pytest.fixture(scope="module")
def stopped_once(small_data, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("stopped")
    train_until(26, small_config(), small_data, workdir)
    return workdir


@pytest.fixture
def stopped(stopped_once, tmp_path):
    """`small_run` as it was after SIGTERM in its second epoch. An epoch has 16 steps."""
    return shutil.copytree(stopped_once, tmp_path / "stopped")


@pytest.fixture
def finished(small_run, tmp_path):
    return shutil.copytree(small_run, tmp_path / "finished")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def largest_file(checkpoint):
    return max((path for path in checkpoint.rglob("*") if path.is_file()), key=os.path.getsize)


def flip_a_bit(checkpoint):
    path = largest_file(checkpoint)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def cut_short(checkpoint):
    os.truncate(largest_file(checkpoint), 100)


def change_the_position(checkpoint):
    path = checkpoint / "facts" / "metadata"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"step": 27}))


def test_sigterm_saves_within_an_epoch_and_the_same_command_goes_on(
    mindcraft, stopped, small_data, small_run
):
    assert saved_steps(stopped) == [16, 26]
    assert not (stopped / "result.json").exists()
    result = mindcraft(*train_words(small_data, stopped))
    assert (result.code, "at update 26" in result.err) == (0, True)
    assert_identical(stopped, small_run)


@pytest.mark.slow
def test_resuming_keeps_the_papers_carried_gradient_and_the_early_stop(small_data, tmp_path):
    config = small_config(protocol="paper", epochs=20, min_epochs=0, patience=1)
    unbroken = train(config, small_data, tmp_path / "unbroken")
    assert unbroken["best_epoch"] + 2 == unbroken["epochs"] < 20
    for step in (5, unbroken["steps"] - 10):
        train_until(step, config, small_data, tmp_path / "run")
        assert saved_steps(tmp_path / "run")[-1] % 16
    train(config, small_data, tmp_path / "run")
    assert_identical(tmp_path / "run", tmp_path / "unbroken")


def test_a_sigterm_after_the_last_step_still_ends_the_job_with_143():
    with pytest.raises(Preempted) as stop, termination_request():
        sigterm()
    assert stop.value.code == 143


def test_a_finished_run_is_left_as_it_is(finished, small_data):
    before = contents(finished)
    assert train(small_config(), small_data, finished)["epochs"] == 2
    assert contents(finished) == before


@pytest.mark.slow
def test_a_checkpoint_restores_on_another_number_of_devices(small_data, tmp_path, monkeypatch):
    config = small_config(batch_size=4, task="status")
    assert make_mesh(4, jax.devices()).size == 4
    train(config, small_data, tmp_path / "four")
    train_until(4, config, small_data, tmp_path / "run")
    monkeypatch.setattr(
        "mindcraft_jax.training.job.make_mesh", lambda size, devices: make_mesh(size, devices[:1])
    )
    train(config, small_data, tmp_path / "run")
    assert losses(tmp_path / "run") == pytest.approx(losses(tmp_path / "four"), rel=1e-5)


def test_a_finished_run_keeps_one_checkpoint_to_resume_from(small_run):
    assert saved_steps(small_run) == [32]


def test_epochs_logged_after_the_last_checkpoint_are_not_repeated(finished, stopped, small_data, small_run):
    shutil.rmtree(finished / "checkpoints" / "latest" / "32")
    shutil.copytree(stopped / "checkpoints" / "latest" / "16", finished / "checkpoints" / "latest" / "16")
    train(small_config(), small_data, finished)
    assert_identical(finished, small_run)
    board = EventAccumulator(str(finished / "tensorboard")).Reload()
    assert [point.step for point in board.Scalars("loss")] == [16, 32]


@pytest.mark.parametrize("damage", [flip_a_bit, cut_short, change_the_position])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(mindcraft, stopped, small_data, small_run, damage):
    damage(stopped / "checkpoints" / "latest" / "26")
    result = mindcraft(*train_words(small_data, stopped))
    assert f"warning: The checkpoint {stopped}/checkpoints/latest/26 is damaged" in result.err
    assert "at update 16" in result.err
    assert_identical(stopped, small_run)


def test_with_every_checkpoint_damaged_it_stops_and_deletes_nothing(stopped, small_data):
    for checkpoint in (stopped / "checkpoints" / "latest").iterdir():
        cut_short(checkpoint)
    before = contents(stopped)
    with pytest.raises(MindCraftError, match=r"Every checkpoint .* is damaged"):
        train(small_config(), small_data, stopped)
    assert contents(stopped) == before


def test_the_training_command_repairs_damaged_best_weights(finished, small_data, small_run):
    flip_a_bit(next((finished / "checkpoints" / "best").iterdir()))
    with pytest.raises(MindCraftError, match="run the training command again"):
        evaluate(finished, split="train")
    train(small_config(), small_data, finished)
    assert_identical(finished, small_run)


def test_best_weights_from_beyond_the_resumed_checkpoint_are_dropped(finished, small_data):
    (best,) = (finished / "checkpoints" / "best").iterdir()
    shutil.copytree(best, best.with_name("9"))
    train(small_config(), small_data, finished)
    assert list(best.parent.iterdir()) == [best]


def test_another_config_or_dataset_is_refused(mindcraft, stopped, small_data, tmp_path):
    before = contents(stopped)
    result = mindcraft(*train_words(small_data, stopped, "learning_rate=0.5"))
    assert (result.code, "learning_rate was 0.001 and is now 0.5" in result.err) == (2, True)
    result = mindcraft(*train_words(build_small(tmp_path, first_seed=1), stopped))
    assert (result.code, "holds a run on another dataset" in result.err) == (2, True)
    assert contents(stopped) == before


def test_the_folders_may_move_and_the_saving_interval_may_change(stopped, small_data, small_run, tmp_path):
    train(small_config(checkpoint_seconds=0), shutil.copytree(small_data, tmp_path / "moved"), stopped)
    assert_identical(stopped, small_run)


def test_a_second_job_is_refused_and_the_first_goes_on(stopped, small_data, small_run):
    def second_job():
        with pytest.raises(MindCraftError, match="Another job is running"):
            train(small_config(), small_data, stopped)
        refused.append(True)

    refused = []
    with at_step(27, second_job):
        train(small_config(), small_data, stopped)
    assert refused
    assert_identical(stopped, small_run)


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_checkpoint(
    mindcraft, stopped, small_data, monkeypatch
):
    def overflowing(trees, mesh):
        return replicate(jax.tree.map(lambda a: a * np.inf if a.dtype.kind == "f" else a, trees), mesh)

    before, replicate = contents(stopped / "checkpoints"), run_module.replicate
    monkeypatch.setattr(run_module, "replicate", overflowing)
    with np.errstate(invalid="ignore"):
        result = mindcraft(*train_words(small_data, stopped, "checkpoint_seconds=0"))
    assert (result.code, "The loss is nan at update 27" in result.err) == (1, True)
    assert "The checkpoint of update 26 is kept" in result.err
    assert contents(stopped / "checkpoints") == before
    assert len(metrics(stopped)) == 1


def test_a_state_that_is_not_finite_is_never_saved(mindcraft, stopped, small_data, monkeypatch):
    def spoilt(run, state):
        save(run, state._replace(optimizer=jax.tree.map(lambda leaf: leaf * np.nan, state.optimizer)))

    save = Run.save
    monkeypatch.setattr(Run, "save", spoilt)
    result = mindcraft(*train_words(small_data, stopped))
    assert (result.code, "not finite at update 32" in result.err) == (1, True)
    assert saved_steps(stopped) == [16, 26]
    assert all(np.isfinite(array).all() for array in last_arrays(stopped).values())


def test_a_full_disk_loses_nothing(mindcraft, stopped, small_data, small_run, monkeypatch):
    def no_room(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents(stopped / "checkpoints")
    with monkeypatch.context() as patch:
        patch.setattr(ocp.PyTreeCheckpointHandler, "finalize", no_room)
        result = mindcraft(*train_words(small_data, stopped))
    assert (result.code, "No space left" in result.err) == (2, True)
    assert contents(stopped / "checkpoints") == before
    train(small_config(), small_data, stopped)
    assert_identical(stopped, small_run)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", disk]).returncode:
        pytest.skip("this user cannot mount a file system")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("room", [0, 8_192, 24_576, 100_000])
def test_a_really_full_disk_loses_nothing(
    mindcraft, stopped, small_disk, small_data, small_run, room, caplog
):
    workdir = shutil.copytree(stopped, small_disk / "run")
    before = contents(workdir / "checkpoints")
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - room))
    result = mindcraft(*train_words(small_data, workdir))
    assert (result.code, "No space left" in result.err) == (2, True), result.err
    assert "Traceback" not in caplog.text
    # Orbax's threads may still be adding to the unfinished checkpoint, which the next save clears.
    assert {path: path.read_bytes() for path in before} == before
    assert saved_steps(workdir) == [16, 26]
    assert metrics(workdir)[0] == metrics(small_run)[0]
    (small_disk / "filler").unlink()
    train(small_config(), small_data, workdir)
    assert sorted(path.name for path in (workdir / "checkpoints" / "latest").iterdir()) == ["32"]
    assert_identical(workdir, small_run)


def test_what_a_killed_save_left_is_ignored_and_cleared(stopped, small_data, small_run):
    latest = stopped / "checkpoints" / "latest"
    for name in ("30.orbax-checkpoint-tmp", "16.orbax-checkpoint-tmp-old"):
        shutil.copytree(latest / "16", latest / name)
    train(small_config(), small_data, stopped)
    assert sorted(path.name for path in latest.iterdir()) == ["32"]
    assert_identical(stopped, small_run)


def test_training_goes_on_while_a_save_is_written(small_data, small_run, stopped_once, tmp_path, monkeypatch):
    def held_up(run, state, best, progress):
        assert threading.current_thread() is not threading.main_thread()
        if progress.step == 16:
            wait_for(lambda: run.progress.step == 32, patience=120)
        write(run, state, best, progress)
        if progress.step == 16:
            shutil.copytree(tmp_path / "checkpoints", tmp_path / "then" / "checkpoints")

    write = Run._write
    monkeypatch.setattr(Run, "_write", held_up)
    train(small_config(), small_data, tmp_path)
    assert_identical(tmp_path, small_run)
    first, wanted = (
        ocp.PyTreeCheckpointer().restore(run / "checkpoints/latest/16/arrays")
        for run in (tmp_path / "then", stopped_once)
    )
    jax.tree.map(np.testing.assert_array_equal, first, wanted)


def test_raising_epochs_extends_a_finished_run_to_what_it_would_have_been(small_data, small_run, tmp_path):
    train(small_config(epochs=1), small_data, tmp_path)
    assert train(small_config(), small_data, tmp_path)["epochs"] == 2
    assert_identical(tmp_path, small_run)
    with pytest.raises(MindCraftError, match="epochs was 2 and is now 1"):
        train(small_config(epochs=1), small_data, tmp_path)


def test_a_run_whose_schedule_ends_with_it_is_not_extended(finished, small_data):
    folder = RunFolder(finished)
    for decay_updates in (100, 0):
        config = small_config(schedule="cosine", decay_updates=decay_updates)
        folder.write_record(replace(folder.record, config=config, pins={}))
        with nullcontext() if decay_updates else pytest.raises(MindCraftError, match="cannot be extended"):
            assert not has_ended(
                folder, replace(config, epochs=3), folder.record.dataset, PreparedData(small_data)
            )


def test_a_run_that_stopped_early_goes_on_only_with_more_patience(small_data, tmp_path, monkeypatch, caplog):
    def epochs(**settings):
        return train(small_config(min_epochs=0, **settings), small_data, tmp_path)["epochs"]

    monkeypatch.setattr(trainer, "mean_score", lambda *_: 0.5)
    caplog.set_level("INFO")
    assert epochs(patience=0, epochs=5) == epochs(patience=0, epochs=9) == 2
    assert "raise patience" in caplog.text
    assert epochs(patience=1, epochs=9) == 3


def orbax_failing(monkeypatch, method, error, times):
    """TensorStore reads and writes in C++, so its failure is staged where Orbax reports it."""

    def call(*arguments):
        if next(failures, False):
            raise error
        return real(*arguments)

    real, failures = getattr(ocp.Checkpointer, method), iter([True] * times)
    monkeypatch.setattr(ocp.Checkpointer, method, call)
    monkeypatch.setattr(checkpoints.storage, "RETRY_SECONDS", 0)


STORAGE_ERRORS = [OSError(errno.EIO, "Input/output error"), ValueError("UNAVAILABLE: 503 from the bucket")]


@pytest.mark.parametrize("error", [*STORAGE_ERRORS, FileNotFoundError("as `exists` takes a failure")])
def test_a_passing_error_is_not_damage(mindcraft, finished, small_data, monkeypatch, error):
    before = contents(finished / "checkpoints")
    orbax_failing(monkeypatch, "restore", error, times=1)
    result = mindcraft(*train_words(small_data, finished))
    assert (result.code, "Already finished" in result.err, "damaged" in result.err) == (0, True, False)
    assert contents(finished / "checkpoints") == before


@pytest.mark.parametrize("error", STORAGE_ERRORS)
def test_a_lasting_error_is_reported_as_it_is(mindcraft, finished, small_data, monkeypatch, error):
    before = contents(finished)
    orbax_failing(monkeypatch, "restore", error, times=100)
    for words in (train_words(small_data, finished), ["evaluate", finished, "--split", "train"]):
        with failing(Path, "open", on="/arrays/"):
            result = mindcraft(*words)
        assert (result.code, "Cannot read" in result.err, "damaged" in result.err) == (2, True, False)
    assert contents(finished) == before


@pytest.mark.parametrize(
    ("owner", "name", "on"),
    [(os, "listdir", "checkpoints/latest"), (Path, "stat", "run.json"), (Path, "open", "metrics.jsonl")],
)
def test_a_failed_listing_or_look_restarts_nothing(stopped, small_data, owner, name, on):
    before = contents(stopped)
    with failing(owner, name, on=on), pytest.raises(StorageError, match="Input/output error"):
        train(small_config(), small_data, stopped)
    assert contents(stopped) == before


def test_a_save_is_tried_again(stopped, small_data, small_run, monkeypatch):
    orbax_failing(monkeypatch, "save", STORAGE_ERRORS[1], times=2)
    train(small_config(), small_data, stopped)
    assert_identical(stopped, small_run)
