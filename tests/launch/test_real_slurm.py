"""`launch/slurm.sh` under a real Slurm of one node, whose only network is its own loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.paths import ROOT
from tests.small import SMALL_OVERRIDES
from tests.training.runs import assert_identical, losses, observed, train_words, wait_for

_TOOLS = ("munged", "slurmctld", "slurmd", "sbatch", "ip", "unshare")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        os.geteuid() != 0 or not all(map(shutil.which, _TOOLS)), reason="needs root and Slurm"
    ),
]


class Slurm:
    def __init__(self, folder, daemons):
        self.folder, self._inside = folder, ["nsenter", f"--net=/proc/{daemons.pid}/ns/net"]
        self._environment = os.environ | {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "JAX_NUM_CPU_DEVICES": "1",
            "WAIT_FOR_SIGTERM": "1",
        }

    def call(self, *command):
        return subprocess.check_output([*self._inside, *command], cwd=ROOT, env=self._environment, text=True)

    def submit(self, options, command):
        log = f"--output={self.folder}/{'%A' if 'shard' in options else '%j'}.log"
        return self.call(
            ROOT / "launch" / "slurm.sh", "--parsable", log, *options.split(), "--", *command
        ).strip()

    def log(self, job):
        path = self.folder / f"{job}.log"
        return path.read_text() if path.exists() else ""

    def ended(self, job):
        return not self.call("squeue", "--noheader", f"--jobs={job}")

    def wait_until_paused(self, job, tasks):
        wait_for(lambda: self.log(job).count("event waiting") == tasks or self.ended(job))

    def finish(self, job, state="COMPLETED"):
        wait_for(lambda: self.ended(job))
        states = self.call("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job}")
        assert set(states.split()) == {state}, self.log(job)
        return self.log(job)


@pytest.fixture(scope="module")
def slurm():
    apart = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    if subprocess.run([*apart, "true"]).returncode:
        pytest.skip("needs namespaces")
    with tempfile.TemporaryDirectory() as name:  # a socket's path must be short
        daemons = subprocess.Popen([*apart, ROOT / "tests" / "launch" / "one_node_slurm.sh", name])
        try:
            wait_for(Path(name, "started").exists, patience=60)
            slurm = Slurm(Path(name), daemons)
            wait_for(lambda: slurm.call("sinfo", "--noheader", "--format=%T").strip() == "idle", patience=60)
            yield slurm
        finally:
            daemons.kill()
            daemons.wait()


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ("--ntasks=2 --gpus-per-node=4", [["0", "2"], ["1", "3"]]),
        ("--ntasks=2 --gpus-per-task=2", [["0", "2"], ["1", "3"]]),
        ("--ntasks=2 --gpus-per-task=1", [["0"], ["1"]]),
    ],
)
def test_each_gpu_goes_to_one_task_and_stays_visible_to_the_others(slurm, options, shares, tmp_path):
    from mindcraft_jax.training.launchers import cluster_arguments

    # A file a task: in a shared log, srun interleaves lines of over 1,024 bytes.
    save = (
        "import json, os, pathlib, sys; pathlib.Path(sys.argv[1], os.environ['SLURM_PROCID']).write_text("
        "json.dumps({k: v for k, v in os.environ.items() if k.startswith(('SLURM', 'CUDA_'))}))"
    )
    slurm.finish(slurm.submit(options, [sys.executable, "-c", save, tmp_path]))
    tasks = [json.loads(path.read_text()) for path in tmp_path.iterdir()]
    assert {task["CUDA_VISIBLE_DEVICES"] for task in tasks} == {",".join(sorted(shares[0] + shares[1]))}
    taken = [
        [task["CUDA_VISIBLE_DEVICES"].split(",")[at] for at in cluster_arguments(task)["local_device_ids"]]
        for task in tasks
    ]
    assert sorted(taken) == shares


def test_a_node_that_is_given_whole_runs_one_task(slurm):
    log = slurm.finish(
        slurm.submit("--nodes=1 --exclusive --cpus-per-task=1 --gpus-per-node=4", ["echo", "task"])
    )
    assert log.split() == ["task"]


def test_more_tasks_than_gpus_are_refused(slurm, small_data, tmp_path):
    command = [sys.executable, "-m", "mindcraft_jax", *train_words(small_data, tmp_path)]
    log = slurm.finish(slurm.submit("--ntasks=2 --gpus-per-node=1", command), "FAILED")
    assert log.count("share GPUs") == 2, log


def test_two_tasks_save_when_preempted_and_resume(slurm, small_data, small_run, tmp_path):
    job = slurm.submit("--ntasks=2", observed(*train_words(small_data, tmp_path / "it's a run")))
    slurm.wait_until_paused(job, tasks=2)
    slurm.finish(slurm.submit("--partition=urgent --ntasks=2", ["true"]))
    log = slurm.finish(job)
    assert "of 2 devices" in log and "at update 26" in log, log
    assert losses(tmp_path / "it's a run") == pytest.approx(losses(small_run), rel=1e-5)


def test_a_job_requeues_itself_in_a_preemptions_grace_time(slurm, small_data, small_run, tmp_path):
    job = slurm.submit("--partition=graceful --cpus-per-task=2", observed(*train_words(small_data, tmp_path)))
    slurm.wait_until_paused(job, tasks=1)
    slurm.finish(slurm.submit("--partition=urgent --ntasks=2", ["true"]))
    log = slurm.finish(job)
    assert "Requeueing job" in log and "at update 26" in log, log
    assert_identical(tmp_path, small_run)


def test_two_tasks_requeue_before_the_time_limit(slurm, small_data, small_run, tmp_path):
    log = slurm.finish(slurm.submit("--ntasks=2 --time=4", observed(*train_words(small_data, tmp_path))))
    assert "Requeueing job" in log and "at update 26" in log, log
    assert losses(tmp_path) == pytest.approx(losses(small_run), rel=1e-5)


def test_a_cancelled_job_has_time_to_save_and_stays_cancelled(slurm):
    trainer = "trap 'sleep 3; echo saved; exit 143' TERM; echo event waiting; while :; do sleep 0.1; done"
    job = slurm.submit("", ["sh", "-c", trainer])
    slurm.wait_until_paused(job, tasks=1)
    slurm.call("scancel", job)
    log = slurm.finish(job, "CANCELLED")
    assert "saved" in log and "Requeueing" not in log, log


def test_an_array_shares_out_a_sweep(slurm, mindcraft, small_data, tmp_path):
    words = [
        "sweep",
        "transformer",
        "--data-dir",
        small_data,
        "--workdir",
        tmp_path,
        *SMALL_OVERRIDES,
        "seeds=3",
    ]
    log = slurm.finish(slurm.submit("--shards=2", [sys.executable, "-m", "mindcraft_jax", *words]))
    assert sorted(re.findall(r"seed(\d)\S* epoch 2: loss", log)) == ["0", "1", "2"], log
    assert json.loads((tmp_path / "sweep.json").read_text())["settings"][0]["seeds"] == [0, 1, 2]
    pooled = mindcraft(*words, "--json")
    assert ": loss" not in pooled.err
    assert json.loads(pooled.out)["settings"][0]["seeds"] == [0, 1, 2]
