"""Several processes that train one run, or share the runs of an experiment."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from unittest import mock

import pytest

from mindcraft_jax import evaluate, train
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.training import hosts
from mindcraft_jax.training.launchers import cluster_arguments
from tests.paths import ROOT
from tests.ports import free_port
from tests.small import small_config
from tests.training.runs import (
    assert_identical,
    losses,
    metrics,
    observed,
    saved_steps,
    train_words,
    wait_for,
)

EXPLICIT = {"MINDCRAFT_COORDINATOR": "node:99", "MINDCRAFT_PROCESS_COUNT": "2", "MINDCRAFT_PROCESS_ID": "1"}


@pytest.mark.parametrize(
    "environment",
    [
        {},
        {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "4"},
        {"SLURM_STEP_NUM_TASKS": "1"},
        {"SLURM_STEP_NUM_TASKS": "4", "MINDCRAFT_PROCESS_COUNT": "1"},
        {"TPU_WORKER_HOSTNAMES": "localhost"},
    ],
)
def test_a_process_on_its_own_joins_nothing(environment):
    assert cluster_arguments(environment) is None


def test_explicit_addresses_come_before_detection():
    assert cluster_arguments(EXPLICIT | {"SLURM_STEP_NUM_TASKS": "4"}) == {
        "coordinator_address": "node:99",
        "coordinator_bind_address": None,
        "num_processes": 2,
        "process_id": 1,
        "cluster_detection_method": "deactivate",
    }


def test_a_coordinator_on_loopback_listens_there_alone():
    arguments = cluster_arguments(EXPLICIT | {"MINDCRAFT_COORDINATOR": "127.0.0.1:99"})
    assert arguments["coordinator_bind_address"] == "127.0.0.1:99"


@pytest.mark.parametrize(
    "mistake",
    [{"MINDCRAFT_COORDINATOR": "node:"}, {"MINDCRAFT_PROCESS_COUNT": ""}, {"MINDCRAFT_PROCESS_ID": "2"}],
)
def test_a_mistaken_address_is_refused(mistake):
    with pytest.raises(MindCraftError, match="Set all of"):
        cluster_arguments(EXPLICIT | mistake)


@pytest.mark.parametrize(
    "environment",
    [{"TPU_WORKER_HOSTNAMES": "a,b"}, {"MINDCRAFT_CLUSTER": "tpu", "MINDCRAFT_PROCESS_COUNT": "2"}],
)
def test_a_tpu_slice_is_left_to_jax(environment):
    assert cluster_arguments(environment) == {}


@pytest.mark.parametrize(
    ("tasks_per_node", "local_id", "visible", "more", "gpus"),
    [
        ("1(x3)", 0, "0,1,2,3", {}, [0, 1, 2, 3]),
        ("4(x3)", 3, "0,1,2,3", {}, [3]),
        ("1(x2),2", 1, "4,5,6,7", {}, [1, 3]),
        ("4(x3)", 3, "3", {}, [0]),
        ("2(x3)", 1, "2,3", {"SLURM_GPUS_PER_TASK": "a100:2"}, [0, 1]),
        ("2(x3)", 1, "0,1", {"SLURM_GPUS_PER_TASK": "1"}, [1]),
        ("1(x3)", 0, "0,1", {"JAX_LOCAL_DEVICE_IDS": "1"}, None),
        ("2(x3)", 1, "", {}, None),
    ],
)
def test_slurm_tasks_share_out_all_the_gpus_of_their_node(tasks_per_node, local_id, visible, more, gpus):
    environment = more | {
        "SLURM_STEP_NUM_TASKS": "4",
        "SLURM_STEP_TASKS_PER_NODE": tasks_per_node,
        "SLURM_NODEID": "2",
        "SLURM_LOCALID": str(local_id),
        "CUDA_VISIBLE_DEVICES": visible,
    }
    assert cluster_arguments(environment) == {"cluster_detection_method": "slurm", "local_device_ids": gpus}


@pytest.mark.parametrize(
    ("given", "flags"),
    [
        ("", "--xla_gpu_shard_autotuning=false"),
        ("--xla_dump_to=x", "--xla_dump_to=x --xla_gpu_shard_autotuning=false"),
        ("--xla_gpu_shard_autotuning=true", "--xla_gpu_shard_autotuning=true"),
    ],
)
def test_gpu_processes_tune_their_kernels_apart_unless_told_otherwise(monkeypatch, given, flags):
    monkeypatch.setattr(os, "environ", EXPLICIT | {"XLA_FLAGS": given})
    monkeypatch.setattr(hosts, "jax", mock.Mock(**{"distributed.is_initialized.return_value": False}))
    hosts.join_cluster()
    assert os.environ["XLA_FLAGS"] == flags and hosts.jax.distributed.initialize.called


@pytest.mark.parametrize(
    ("given", "bounds"),
    [({}, "1,1,1"), ({"TPU_PROCESS_BOUNDS": "2,1,1"}, "2,1,1"), ({"TPU_HOST_BOUNDS": "2,1,1"}, None)],
)
def test_a_lone_tpu_worker_is_told_that_it_has_no_others(monkeypatch, given, bounds):
    monkeypatch.setattr(os, "environ", dict(given))
    hosts.join_cluster()
    assert os.environ.get("TPU_PROCESS_BOUNDS") == bounds


SLURM_TASK = {
    "SLURM_STEP_NUM_TASKS": "4",
    "SLURM_STEP_TASKS_PER_NODE": "2(x2)",
    "SLURM_PROCID": "3",
    "SLURM_NODEID": "1",
    "SLURM_LOCALID": "1",
    "SLURM_GPUS_ON_NODE": "4",
    "CUDA_VISIBLE_DEVICES": "0,1,2,3",
}


def test_more_tasks_than_gpus_are_refused():
    with pytest.raises(MindCraftError, match="share GPUs"):
        cluster_arguments(SLURM_TASK | {"SLURM_GPUS_ON_NODE": "1", "CUDA_VISIBLE_DEVICES": "0"})


@pytest.mark.parametrize(
    ("environment", "number", "gpus"),
    [
        ({}, (0, 1), None),
        (SLURM_TASK, (3, 4), "1,3"),
        (SLURM_TASK | {"MINDCRAFT_PROCESS_COUNT": "1"}, (0, 1), None),
        (EXPLICIT | {"JAX_LOCAL_DEVICE_IDS": "1"}, (1, 2), "1"),
        (
            {"MINDCRAFT_CLUSTER": "tpu", "MINDCRAFT_PROCESS_COUNT": "4", "MINDCRAFT_PROCESS_ID": "2"},
            (2, 4),
            None,
        ),
        ({"TPU_WORKER_HOSTNAMES": "a,b,c", "TPU_WORKER_ID": "1"}, (1, 3), None),
    ],
)
def test_a_sweeps_process_takes_its_number_and_gpus_and_joins_nothing(monkeypatch, environment, number, gpus):
    monkeypatch.setattr(os, "environ", dict(environment))
    monkeypatch.setattr(hosts, "jax", mock.Mock(**{"distributed.is_initialized.return_value": False}))
    assert hosts.use_local_devices_only() == number
    options = dict(call.args for call in hosts.jax.config.update.call_args_list)
    assert options.get("jax_cuda_visible_devices") == gpus
    assert not hosts.jax.distributed.initialize.called


def test_a_tpu_worker_without_a_number_does_not_take_every_run():
    with pytest.raises(MindCraftError, match="MINDCRAFT_PROCESS_ID"):
        hosts.process_number({"MINDCRAFT_CLUSTER": "tpu"})


class Process:
    def __init__(self, command, log, variables):
        self._log = log
        with log.open("w") as file:
            environment = os.environ | {"JAX_NUM_CPU_DEVICES": "1"} | variables
            self.popen = subprocess.Popen(command, cwd=ROOT, env=environment, stdout=file, stderr=file)

    @property
    def output(self):
        return self._log.read_text()

    def events(self, kind):
        return [line for line in self.output.splitlines() if line.startswith(f"event {kind}")]

    def ends_with(self, code):
        assert self.popen.wait(600) == code, self.output
        assert "Traceback" not in self.output
        return self


@pytest.fixture
def start_two(tmp_path):
    """Two processes on loopback, of one device each."""

    def start(first, second=None, *, both=(), **second_variables):
        shared = EXPLICIT | {"MINDCRAFT_COORDINATOR": f"127.0.0.1:{free_port()}"} | dict(both)
        pair = (
            Process(first, tmp_path / "0.log", shared | {"MINDCRAFT_PROCESS_ID": "0"}),
            Process(second or first, tmp_path / "1.log", shared | second_variables),
        )
        for process in pair:
            cleanup.callback(process.popen.kill)
        return pair

    with ExitStack() as cleanup:
        yield start


@pytest.mark.slow
def test_two_processes_share_the_reading_and_match_one(start_two, small_data, tmp_path):
    # Three views a batch, so that one process has padding, and the last batch has none of its views.
    pair = start_two(observed(*train_words(small_data, tmp_path / "two", "batch_size=3", "epochs=1")))
    leader, other = (process.ends_with(0) for process in pair)
    for split, counts in (("train", [11, 5]), ("validation", [2, 2])):
        shares = [process.events(f"read {split}") for process in pair]
        assert [len(share) for share in shares] == counts
        assert len({*shares[0], *shares[1]}) == sum(counts)
    assert leader.events("write") and not other.events("write")
    assert "epoch 1: loss" in leader.output and "Trained for" in leader.output
    assert "epoch" not in other.output

    train(small_config(batch_size=3, epochs=1), small_data, tmp_path / "one")
    (line,) = metrics(tmp_path / "two")
    assert line == pytest.approx(metrics(tmp_path / "one")[0], rel=1e-5)
    for task, scores in evaluate(tmp_path / "two", split="validation").items():
        assert (scores["weighted_f1"], scores["count"]) == (line[f"validation_f1/{task}"], 12)


@pytest.mark.slow
def test_sigterm_to_one_process_stops_both_and_they_resume(start_two, small_data, small_run, tmp_path):
    command = observed(*train_words(small_data, tmp_path / "run"))
    leader, other = start_two(command, WAIT_FOR_SIGTERM="1")
    wait_for(lambda: other.events("waiting") or other.popen.poll() is not None)
    other.popen.terminate()
    other.ends_with(143)
    assert "warning: batch_size=1" in leader.ends_with(143).output
    assert saved_steps(tmp_path / "run") == [16, 26]
    on_one = shutil.copytree(tmp_path / "run", tmp_path / "on one")

    leader, other = (process.ends_with(0) for process in start_two(command))
    assert "at update 26" in leader.output
    train(small_config(), small_data, on_one)
    for workdir in (tmp_path / "run", on_one):
        assert losses(workdir) == pytest.approx(losses(small_run), rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("second", "messages"),
    [
        (["seed=1"], ["different configs or datasets"] * 2),
        ([], ["see different checkpoints"] * 2),
        (["--data-dir", "nowhere"], ["Another process", "no dataset"]),
    ],
    ids=["config", "run folder", "dataset"],
)
def test_processes_that_see_different_things_all_stop(
    start_two, small_data, small_run, tmp_path, second, messages
):
    first = train_words(small_data, shutil.copytree(small_run, tmp_path / "run"))
    pair = start_two(observed(*first), observed(*train_words(small_data, tmp_path / "not shared", *second)))
    for process, message in zip(pair, messages, strict=True):
        assert message in process.ends_with(2).output


def in_turn(*commands):
    return [sys.executable, "-m", "tests.training.in_turn", json.dumps(commands, default=str)]


@pytest.mark.slow
def test_two_processes_take_fixed_shares_and_the_last_gives_the_scores(
    start_two, mindcraft, small_data, small_run, tmp_path
):
    def experiment(command, *overrides):
        return [command, *train_words(small_data, tmp_path / command, *overrides, "--json")[1:]]

    sweep, crossval = experiment("sweep", "seeds=3"), experiment("crossval", "folds=2", "epochs=1")
    first, second = start_two(in_turn(sweep), in_turn(sweep, crossval), both={"PAUSED_RUN": "default/seed0"})
    wait_for(lambda: first.events("waiting") or first.popen.poll() is not None)
    first.popen.terminate()
    assert "Stopped, and saved" in first.ends_with(143).output
    # The second needs nothing of the first, and prints no scores while runs are left.
    early = second.ends_with(0).output
    assert re.findall(r"(\S+), epoch 1: loss", early) == ["default/seed1", "seed0/fold1"]
    assert not re.search(r"^\{", early, re.MULTILINE)

    last = start_two(in_turn(sweep, crossval), ["true"])[0].ends_with(0).output
    assert "at update 26" in last
    assert_identical(tmp_path / "sweep" / "default" / "seed0", small_run)
    alone = [mindcraft(*words) for words in (sweep, crossval)]
    assert re.findall(r"^\{.*\n", last, re.MULTILINE) == [outcome.out for outcome in alone]
    assert not any(": loss" in outcome.err for outcome in alone)


@pytest.mark.slow
def test_the_local_launcher_trains_one_run(small_data, small_run, tmp_path):
    command = observed(*train_words(small_data, tmp_path / "it's a run"))
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "1"}
    launcher = [ROOT / "launch" / "local.sh", f"--port={free_port()}", "--"]
    done = subprocess.run([*launcher, *command], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (done.returncode, "of 2 devices" in done.stderr) == (0, True), done.stderr
    assert losses(tmp_path / "it's a run") == pytest.approx(losses(small_run), rel=1e-5)
