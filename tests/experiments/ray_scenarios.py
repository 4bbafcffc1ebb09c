"""What `test_ray.py` runs in its network namespace. The text encoder is a part from outside the package."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.paths import ROOT
from tests.small import SMALL_OVERRIDES
from tests.training.runs import assert_identical, train_words, wait_for

RAY = [sys.executable, "-m", "ray.scripts.scripts"]
HEAD = "127.0.0.1:6379"


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # a socket's path must be short
        monkeypatch.setenv("RAY_TMPDIR", scratch)
        monkeypatch.setenv("HOME", scratch)
        yield


def pause_once(metrics):
    """Holds the first node's run at the end of its second epoch, once its first epoch is saved."""
    run = Path(metrics["workdir"])
    if os.environ.get("NODE") == "first" and metrics["epoch"] == 2:
        wait_for((run / "checkpoints" / "best" / "1").exists)
        (run.parents[2] / "paused").write_text(run.name)
        time.sleep(600)


def kill_node(node):
    """Ends every process of a node, as a loss of power would. Only this test's are in the namespace."""
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if os.getsid(int(process.name)) == node.pid:
                os.kill(int(process.name), signal.SIGKILL)
        except ProcessLookupError:
            pass


def command(kind, data, workdir, *words):
    return [kind, *map(str, train_words(data, workdir, *words)[1:]), "--json"]


def test_a_killed_nodes_run_goes_on_elsewhere_and_the_table_is_unchanged(mindcraft, small_data, tmp_path):
    with ExitStack() as stack:

        def start(*words, **variables):
            variables |= {"RAY_health_check_period_ms": "500", "RAY_health_check_initial_delay_ms": "0"}
            process = subprocess.Popen(
                words,
                cwd=tmp_path,
                env=os.environ | variables,
                start_new_session=True,
                stdout=subprocess.PIPE,
            )
            stack.callback(kill_node, process)
            return process

        def node(*options, **variables):
            memory = f"--object-store-memory={80 * 2**20}"
            return start(
                *RAY, "start", "--block", "--node-ip-address=127.0.0.1", memory, *options, **variables
            )

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", 6379)) == 0

        subprocess.run([*RAY, "get-auth-token", "--generate"], check=True, capture_output=True)
        head = node("--head", "--num-cpus=0", "--include-dashboard=false", "--disable-usage-stats")
        wait_for(lambda: listening() or head.poll() is not None)
        assert head.poll() is None, head.stdout.read()
        first = node(f"--address={HEAD}", "--num-cpus=1", NODE="first")
        words = command("sweep", small_data, "on ray", "seeds=2")
        callback = "--on-epoch=tests.experiments.ray_scenarios:pause_once"
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        sweep = start(
            sys.executable,
            "-m",
            "mindcraft_jax",
            *words,
            f"--ray={HEAD}",
            "--ray-device=cpu",
            callback,
            PYTHONPATH=path,
        )
        wait_for(lambda: (tmp_path / "paused").exists() or sweep.poll() is not None)

        node(f"--address={HEAD}", "--num-cpus=1")  # it joins late
        runs = tmp_path / "on ray" / "default"
        wait_for(lambda: any(runs.glob("*/result.json")) or sweep.poll() is not None)
        interrupted = runs / (tmp_path / "paused").read_text()
        first_epoch = (interrupted / "metrics.jsonl").read_text().splitlines()[0]
        assert not (interrupted / "result.json").exists()
        kill_node(first)
        printed = sweep.communicate(timeout=600)[0].decode()

    undisturbed = mindcraft(*command("sweep", small_data, tmp_path / "here", "seeds=2"))
    assert (sweep.returncode, json.loads(printed)) == (0, json.loads(undisturbed.out))
    assert_identical(interrupted, tmp_path / "here" / "default" / interrupted.name)
    # An epoch that was trained again would have taken another time.
    assert (interrupted / "metrics.jsonl").read_text().splitlines()[0] == first_epoch


def on_local_ray(*words, **variables):
    """Runs a command in a process of its own, which then prints whether it has started JAX's backends."""
    script = (
        "import sys; from jax._src import xla_bridge; from mindcraft_jax.cli._main import main; "
        "code = main(sys.argv[1:]); print(xla_bridge.backends_are_initialized()); sys.exit(code)"
    )
    words = [sys.executable, "-c", script, *map(str, words), "--ray", "local"]
    done = subprocess.run(words, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)
    printed, _, started = done.stdout.rstrip().rpartition("\n")
    assert started == "False", done.stderr
    return done.returncode, printed, done.stderr


def test_local_cross_validates_as_one_process_does(mindcraft, small_data, tmp_path):
    settings = ("folds=2", "epochs=1")
    code, printed, log = on_local_ray(*command("crossval", small_data, tmp_path / "on ray", *settings))
    assert (code, "seed0/fold1, epoch 1: loss" in log) == (0, True), log
    assert printed == mindcraft(*command("crossval", small_data, tmp_path / "here", *settings)).out.rstrip()


def test_the_driver_of_reproduce_leaves_every_device_to_its_workers(small_data, tmp_path):
    settings = [*SMALL_OVERRIDES, "task=status", "core=transformer", "seeds=1", "blank_cnn=false"]
    games = small_data.parent / "games.jsonl"
    code, _, log = on_local_ray("reproduce", tmp_path, "--games", games, "--anyway", *settings)
    assert (code, (tmp_path / "report" / "report.html").exists()) == (0, True), log


def test_a_long_temporary_folder_is_refused_with_the_variable_to_set(small_data, tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_TMPDIR")
    (scratch := tmp_path / ("t" * 78)).mkdir()
    code, _, log = on_local_ray(*command("sweep", small_data, tmp_path / "runs"), TMPDIR=str(scratch))
    assert (code, "RAY_TMPDIR" in log, (tmp_path / "runs").exists()) == (2, True, False), log
