"""Sweeps on Ray. Ray probes the network, so `ray_scenarios.py` runs where there is nothing but loopback."""

import importlib.util
import os
import shutil
import subprocess
import sys
from unittest import mock

import pytest

from mindcraft_jax import MindCraftError
from mindcraft_jax.storage import absolute
from mindcraft_jax.training import on_ray
from tests.paths import ROOT
from tests.training.runs import train_words

# Ending the namespace's first process also ends every process of Ray's.
APART = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]


@pytest.mark.slow
def test_on_ray():
    if not (importlib.util.find_spec("ray") and shutil.which("ip") and shutil.which("unshare")):
        pytest.skip("needs Ray, ip and unshare")
    if subprocess.run([*APART, "true"]).returncode:
        pytest.skip("needs namespaces")
    scenarios = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    command = [*APART, "sh", "-c", 'ip link set lo up && "$@"', "sh", *scenarios]
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    done = subprocess.run(
        [*command, "tests/experiments/ray_scenarios.py"],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_without_ray_the_message_names_the_extra(mindcraft, small_data, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    result = mindcraft("sweep", *train_words(small_data, tmp_path)[1:], "--ray", "local")
    assert (result.code, ".[ray]" in result.err) == (2, True)


@pytest.fixture
def ray(monkeypatch):
    """A stand-in for Ray, whose cluster has only a head."""
    ray = mock.MagicMock()
    ray.cluster_resources.return_value = {"CPU": 4.0}
    monkeypatch.setitem(sys.modules, "ray", ray)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    return ray


def test_a_task_is_submitted_to_a_cluster_that_has_no_gpu_yet(ray, tmp_path):
    with on_ray.find_workers("auto", "gpu", absolute(tmp_path / "runs")) as workers:
        workers.call(int)
    assert ray.remote.call_args.kwargs["num_gpus"] == 1 and ray.get.called
    assert not (tmp_path / "runs").exists()


def test_a_cluster_without_accelerators_does_not_get_runs_unannounced(ray, tmp_path, caplog):
    with on_ray.find_workers("auto", None, absolute(tmp_path)) as workers:
        assert workers.platform == "cpu" and "--ray-device gpu" in caplog.text
    ray.cluster_resources.return_value = {}
    with (
        pytest.raises(MindCraftError, match="--ray-device"),
        on_ray.find_workers("auto", None, absolute(tmp_path)),
    ):
        pass


def test_a_local_ray_gets_only_the_jobs_cores(ray, tmp_path, monkeypatch):
    ray.is_initialized.return_value = False
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {8, 9, 10})
    with on_ray.find_workers("local", None, absolute(tmp_path)):
        assert ray.init.call_args.kwargs["num_cpus"] == 3


def test_a_worker_whose_jax_cannot_use_its_gpu_does_not_train_on_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setattr(on_ray, "log_to_stderr", lambda: None)
    with pytest.raises(MindCraftError, match="cuda"):
        on_ray._on_worker(str(tmp_path), "gpu", b"")
