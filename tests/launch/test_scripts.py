"""The launchers, against stand-ins for sbatch, srun, scontrol and gcloud."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.paths import ROOT

LAUNCH = ROOT / "launch"
AWKWARD = [
    "two  words",
    "it's",
    '"quoted"',
    "$HOME `id` $(id)",
    "a;b&c",
    "*",
    "",
    "back\\slash",
    "a\nb",
    "~",
    "é",
]
ECHO = [sys.executable, "-S", "-c", "import json, sys; sys.stdout.write(json.dumps(sys.argv[1:]) + '\\n')"]
TOOLS = "bash sh env dirname sed sleep date mkdir cp rm flock setsid tail true"
ON_A_WORKER = 'for last; do :; done; exec sh -c "${last#--command=}"'
QUEUED = ["gcloud", "compute", "tpus", "queued-resources"]


class Machine:
    """Its PATH holds only the stand-ins and a few basic tools, so that no real cluster can be reached."""

    def __init__(self, folder):
        self.folder, self.environment = folder, {"PATH": str(folder), "TMPDIR": str(folder)}
        for tool in TOOLS.split():
            (folder / tool).symlink_to(shutil.which(tool))
        (folder / "calls").touch()
        for tool in ("sbatch", "srun", "scontrol", "gcloud", "python3"):
            self.stand_in(tool)

    def stand_in(self, tool, then=""):
        (self.folder / tool).unlink(missing_ok=True)
        (self.folder / tool).write_text(f'#!/bin/sh\n{shlex.join(ECHO)} {tool} "$@" >> calls\n{then}\n')
        (self.folder / tool).chmod(0o755)

    def start(self, *command, **variables):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=self.environment | variables, **pipes)

    def run(self, *command, **variables):
        process = self.start(*command, **variables)
        process.out, process.err = process.communicate()
        return process

    @property
    def calls(self):
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines()]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_the_scripts_pass_shellcheck():
    subprocess.run(["shellcheck", *LAUNCH.glob("*.sh"), *(ROOT / "tests/launch").glob("*.sh")], check=True)


@pytest.mark.parametrize(
    "words",
    [
        ["slurm.sh", "--shards=3", "--comment=a b", "--", "mindcraft", *AWKWARD],
        ["tpu.sh", "--job=a", "name", "zone", "run", "mindcraft", *AWKWARD],
        ["tpu.sh", "--job=a", "name", "zone", "install"],
        ["tpu.sh", "name", "zone", "stop"],
        ["tpu.sh", "name", "zone", "create", "--description=it's mine"],
        ["tpu.sh", "name", "zone", "delete"],
        ["local.sh", "--processes=1", "--port=1", "--", "srun", *AWKWARD],
    ],
)
def test_a_dry_run_prints_exactly_what_would_run(machine, words):
    machine.stand_in("gcloud", "echo ACTIVE")
    printed = machine.run(LAUNCH / words[0], "--dry-run", *words[1:])
    assert (printed.returncode, machine.calls) == (0, [])
    assert machine.run(LAUNCH / words[0], *words[1:]).returncode == 0
    really = machine.calls
    machine.run("sh", "-c", printed.out)
    assert really and machine.calls == really * 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["local.sh", "mindcraft", "train"], "goes after --"),
        (["local.sh", "--processes=0", "--", "srun"], "whole number"),
        (["local.sh", "--"], "give a command"),
        (["slurm.sh", "mindcraft", "train"], "give a command after --"),
        (["slurm.sh", "--shards", "3", "--", "srun"], "--shards= takes a whole number"),
        (["tpu.sh", "--job=../a", "name", "zone", "stop"], "--job takes"),
        (["tpu.sh", "name"], "give NAME ZONE"),
        (["tpu.sh", "name", "zone", "start"], "not 'start'"),
        (["tpu.sh", "name", "zone", "run"], "give a command"),
    ],
)
def test_a_mistake_gets_one_message_and_starts_nothing(machine, words, message):
    result = machine.run(LAUNCH / words[0], *words[1:])
    assert (result.returncode, result.err.count("\n"), machine.calls) == (2, 1, [])
    assert message in result.err


@pytest.mark.parametrize("script", ["local.sh", "slurm.sh", "tpu.sh"])
def test_help_gives_the_usage(machine, script):
    result = machine.run(LAUNCH / script, "--help")
    assert (result.returncode, result.out.startswith(f"Usage: {script}")) == (0, True)


def test_slurm_submits_an_array_with_the_users_options_last(machine):
    machine.run(LAUNCH / "slurm.sh", "--array=2", "--shards=3", "--", "mindcraft", *AWKWARD)
    (call,) = machine.calls
    script = call.index(str(LAUNCH / "slurm_job.sh"))
    assert {"--requeue", "--signal=TERM@120", "--array=0-2"} <= set(call[: script - 1])
    assert (call[script - 1], call[script + 1 :]) == ("--array=2", ["3", "mindcraft", *AWKWARD])


@pytest.mark.parametrize(
    ("option", "one_a_node"),
    [("--cpus-per-task=16", True), ("--ntasks=2", False), ("-n2", False), ("--ntasks-per-node=4", False)],
)
def test_slurm_starts_one_task_a_node_unless_told_otherwise(machine, option, one_a_node):
    machine.run(LAUNCH / "slurm.sh", "--nodes=2", option, "--", "mindcraft")
    assert ("--ntasks-per-node=1" in machine.calls[0]) == one_a_node


@pytest.mark.parametrize(("status", "requeued"), [(0, False), (1, False), (2, False), (143, True)])
def test_a_job_is_requeued_only_after_sigterm(machine, status, requeued):
    machine.stand_in("srun", f"exit {status}")
    assert machine.run(LAUNCH / "slurm_job.sh", "0", *AWKWARD, SLURM_JOB_ID="7").returncode == status
    assert machine.calls[0][-len(AWKWARD) :] == AWKWARD
    assert machine.calls[1:] == [["scontrol", "requeue", "7"]] * requeued


def test_srun_inherits_nothing_that_would_hide_gpus_from_a_task(machine):
    machine.stand_in("srun", "env")
    binding = {
        "SLURM_GPUS_PER_TASK": "1",
        "SLURM_TRES_PER_TASK": "gres/gpu=1",
        "SLURM_TRES_BIND": "gres/gpu:closest",
    }
    result = machine.run(LAUNCH / "slurm_job.sh", "0", "mindcraft", SLURM_JOB_ID="7", **binding)
    assert [line for line in result.out.split() if line.startswith("SLURM")] == ["SLURM_JOB_ID=7"]


def test_a_cancelled_job_is_not_requeued(machine):
    machine.stand_in("srun", "kill -TERM $PPID; exit 143")
    machine.run(LAUNCH / "slurm_job.sh", "0", "mindcraft", SLURM_JOB_ID="7")
    assert [call[0] for call in machine.calls] == ["srun"]


def test_an_array_element_takes_its_shard_and_requeues_only_itself(machine):
    machine.stand_in("srun", "exit 143")
    ids = {"SLURM_JOB_ID": "7", "SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "2"}
    machine.run(LAUNCH / "slurm_job.sh", "3", "mindcraft", "sweep", **ids)
    assert machine.calls[0][-3:] == ["mindcraft", "sweep", "shard=2/3"]
    assert machine.calls[1] == ["scontrol", "requeue", "7_2"]


@pytest.mark.parametrize(("then", "code"), [("echo ACTIVE", 0), ("echo FAILED", 2), ("exit 1", 1)])
def test_a_tpu_is_queued_and_awaited(machine, then, code):
    machine.stand_in("sleep", ": > slept")
    machine.stand_in("gcloud", f"if [ -e slept ]; then {then}; else echo WAITING_FOR_RESOURCES; fi")
    assert machine.run(LAUNCH / "tpu.sh", "name", "zone", "create", "--spot").returncode == code
    describe = [*QUEUED, "describe", "name", "--zone=zone", "--format=value(state.state)"]
    create = [*QUEUED, "create", "name", "--zone=zone", "--node-id=name", "--spot"]
    assert machine.calls == [create, describe, ["sleep", "30"], describe]


def test_every_tpu_worker_gets_the_command_intact(machine):
    machine.stand_in("gcloud", ON_A_WORKER)
    result = machine.run(LAUNCH / "tpu.sh", "name", "zone", "run", *ECHO, *AWKWARD)
    ((*ssh, _),) = machine.calls
    assert ssh == ["gcloud", "compute", "tpus", "tpu-vm", "ssh", "name", "--zone=zone", "--worker=all"]
    assert (result.returncode, json.loads(result.out)) == (0, AWKWARD)


def test_a_tpu_worker_is_told_its_number(machine):
    machine.stand_in("gcloud", ON_A_WORKER)
    machine.stand_in("curl", 'case "$*" in *agent-worker-number) echo 2 ;; *) echo a:b:1,a:b:2,a:b:3 ;; esac')
    show = "echo $MINDCRAFT_PROCESS_ID/$MINDCRAFT_PROCESS_COUNT"
    assert machine.run(LAUNCH / "tpu.sh", "name", "zone", "run", "sh", "-c", show).out == "2/3\n"


def test_a_tpu_job_outlives_its_connection_is_never_started_twice_and_saves_when_stopped(machine):
    trainer = "trap 'echo saved; exit 143' TERM; echo $MINDCRAFT_CLUSTER; for n in $N; do sleep 0.1; done"
    machine.stand_in("gcloud", ON_A_WORKER)
    words = [LAUNCH / "tpu.sh", "--job=a", "name", "zone", "run", "sh", "-c", trainer]
    dropped = machine.start("setsid", *words, N="n " * 600)
    assert dropped.stdout.readline() == "tpu\n"
    os.killpg(dropped.pid, signal.SIGKILL)
    dropped.communicate()
    again = machine.start(*words)
    assert again.stdout.readline() == "tpu\n"
    assert machine.run(LAUNCH / "tpu.sh", "name", "zone", "stop").returncode == 0
    assert (again.communicate()[0], again.returncode) == ("saved\n", 143)
    late = machine.run(*words)
    assert (late.out, late.returncode) == ("tpu\nsaved\n", 143)
    assert machine.run(LAUNCH / "tpu.sh", "name", "zone", "stop").returncode == 0


def test_a_tpu_jobs_name_does_not_give_another_command_its_result(machine):
    machine.stand_in("gcloud", ON_A_WORKER)
    words = [LAUNCH / "tpu.sh", "--job=a", "name", "zone", "run", *ECHO]
    first, second = machine.run(*words, "a b"), machine.run(*words, "a", "b")
    assert (first.returncode, second.returncode, second.out) == (0, 2, "")
    assert "another command" in second.err


def test_a_tpu_gets_only_the_wheel_and_the_pinned_versions(machine):
    assert machine.run(LAUNCH / "tpu.sh", "--job=a", "name", "zone", "install").returncode == 0
    pip, scp, ssh = machine.calls
    wheel, parcel = (
        f"mindcraft_jax-{version('mindcraft-jax')}-py3-none-any.whl",
        machine.folder / "mindcraft-a",
    )
    assert pip[2:4] == ["pip", "wheel"]
    assert scp[4:8] == ["scp", f"{parcel}/{wheel}", f"{parcel}/mindcraft-requirements.txt", "name:"]
    assert "--constraint mindcraft-requirements.txt" in ssh[-1]
    assert f"{wheel}[tpu]" in ssh[-1]
    assert not parcel.exists()


def test_local_processes_get_their_own_numbers_and_one_address(machine):
    show = "echo $MINDCRAFT_PROCESS_ID/$MINDCRAFT_PROCESS_COUNT,$JAX_LOCAL_DEVICE_IDS,$MINDCRAFT_COORDINATOR"
    result = machine.run(LAUNCH / "local.sh", "--processes=3", "--port=99", "--", "sh", "-c", show)
    assert sorted(result.out.split()) == [f"{at}/3,{at},127.0.0.1:99" for at in range(3)]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_the_local_launcher_lets_every_process_save(machine, number):
    trainer = "trap 'sleep 0.2; echo saved; exit 143' TERM; echo ready; while :; do sleep 0.05; done"
    launcher = machine.start(LAUNCH / "local.sh", "--", "sh", "-c", trainer)
    assert [launcher.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
    launcher.send_signal(number)
    assert (launcher.communicate()[0], launcher.returncode) == ("saved\n" * 2, 143)


@pytest.mark.slow
def test_when_one_local_process_fails_the_others_are_ended_unless_they_work_apart(machine):
    trainer = "[ $MINDCRAFT_PROCESS_ID = 1 ] && exit 3; for n in $(seq $1); do sleep 1; done; echo survived"
    (machine.folder / "seq").symlink_to(shutil.which("seq"))
    train, sweep = (
        machine.start(LAUNCH / "local.sh", "--", "sh", "-c", trainer, *words)
        for words in (["train", "60"], ["sweep", "13"])
    )
    assert [(one.communicate()[0], one.returncode) for one in (train, sweep)] == [("", 3), ("survived\n", 3)]
