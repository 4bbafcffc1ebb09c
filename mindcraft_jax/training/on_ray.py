"""Runs the jobs of a sweep or cross-validation as Ray tasks, each on a device of its own.

The process that submits them uses no device. Ray starts a task again if its worker dies, and the run then
resumes from its checkpoint in the shared folder.
"""

import logging
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any, TypeVar

import jax
from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.errors import MindCraftError, Preempted, TrainingFailed
from mindcraft_jax.training.process import log_to_stderr, termination_request, tune_process
from mindcraft_jax.training.scheduling import POLL_SECONDS, Devices, Groups, Work, Workers
from mindcraft_jax.training.train import Job

# By preference. A process cannot change its accelerator, so `max_calls` gives each task a new process.
_DEVICES: dict[str, dict[str, Any]] = {
    "gpu": {"num_gpus": 1, "max_calls": 1},
    "tpu": {"resources": {"TPU": 1}, "max_calls": 1},
    "cpu": {"num_cpus": 1},
}
_RESTARTS = 10
_MOST_TASKS = 512  # submitted at one time, as a thread waits for each
_LOCK_SECONDS = 180  # NFS holds a dead node's lock until its lease runs out

_T = TypeVar("_T")
_log = logging.getLogger(__name__)


@contextmanager
def find_workers(address: str | None, device: str | None, workdir: epath.Path) -> Iterator[Workers]:
    """The workers of the Ray cluster at `address`, or this process's devices if there is no address."""
    if device is not None and (address is None or device not in _DEVICES):
        raise MindCraftError(f"--ray-device needs --ray, and is one of {', '.join(_DEVICES)}.")
    if address is None:
        yield Workers()
        return
    # Ray reads these when it is imported. It would merge the log lines of different runs.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_DEDUP_LOGS", "0")
    if address == "local":  # Despite its name, this keeps Ray on the loopback address on every system.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    try:
        import ray
    except ImportError as error:
        raise MindCraftError("--ray needs Ray: run pip install '.[ray]' in the checkout.") from error

    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))  # Ray prints its news, and the workers' output
        if not ray.is_initialized():
            try:
                ray.init(address, include_dashboard=False, logging_level=logging.WARNING)
            except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                raise MindCraftError(f"Cannot connect to Ray at {address}: {error}") from error
            stack.callback(ray.shutdown)
        yield _RayWorkers(ray, device, workdir)


class _RayWorkers(Workers):
    def __init__(self, ray: Any, device: str | None, workdir: epath.Path) -> None:
        self.share, self._ray, self._workdir = (0, 1), ray, workdir
        workdir.mkdir(parents=True, exist_ok=True)  # which shows a worker that it shares the file system
        _log.info("Waiting for a Ray worker%s", f" with a {device.upper()}" if device else "")
        wanted = [device] if device else _DEVICES
        while not (kinds := [kind for kind in wanted if ray.cluster_resources().get(kind.upper())]):
            time.sleep(POLL_SECONDS)
        _log.info("Each run gets one %s of the Ray cluster", kinds[0].upper())
        variables = {"MINDCRAFT_PROCESS_COUNT": "1"} | ({"JAX_PLATFORMS": "cpu"} if kinds[0] == "cpu" else {})
        if folders := os.environ.get("PYTHONPATH"):  # of the user's own parts
            variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, folders.split(os.pathsep)))
        options = _DEVICES[kinds[0]] | {"max_retries": _RESTARTS, "runtime_env": {"env_vars": variables}}
        self._task = ray.remote(**options)(_on_worker)

    def call(self, function: Callable[..., _T], *arguments: Any) -> _T:
        with termination_request() as terminated:
            return self._as_task(terminated, function, *arguments)

    def preload(self, data: PreparedData, groups: Groups) -> None:
        """Submits an empty task, as this process's threads only submit tasks. Workers use a main thread."""
        self.call(int)

    def _slots(self, most: int) -> list[Devices]:
        return [()] * min(most, _MOST_TASKS)  # Ray chooses the devices

    def _do(self, work: Work, job: Job, devices: Devices, terminated: threading.Event) -> None:
        self._as_task(terminated, _do_job, work, job)

    def _as_task(self, terminated: threading.Event, function: Callable, *arguments: Any) -> Any:
        # Pickled here, so that a worker's failure to load them is reported as any other error is.
        task = self._task.remote(str(self._workdir), self._ray.cloudpickle.dumps((function, arguments)))
        while not self._ray.wait([task], timeout=POLL_SECONDS)[0]:
            if terminated.is_set():
                self._ray.cancel(task, force=True)
                raise Preempted
        try:
            return self._ray.get(task)
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except self._ray.exceptions.RayError as error:
            raise TrainingFailed(f"Ray gave up on a task: {error}") from error


def _on_worker(workdir: str, call: bytes) -> Any:
    log_to_stderr()
    tune_process()
    if not (storage.is_remote(workdir) or storage.exists(epath.Path(workdir))):
        raise MindCraftError(f"A Ray worker cannot see {workdir}. All machines must share that folder.")
    function, arguments = pickle.loads(call)
    return function(*arguments)


def _do_job(work: Work, job: Job) -> None:
    storage.when_unlocked(lambda: work(job, jax.local_devices()[:1], threading.Event()), _LOCK_SECONDS)
