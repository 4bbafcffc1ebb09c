"""Sweeps on Ray. Ray probes the network, so `ray_scenarios.py` runs where there is nothing but loopback."""

import importlib.util
import os
import shutil
import subprocess
import sys

import pytest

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
