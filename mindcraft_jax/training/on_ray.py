"""Runs the jobs of a sweep or cross-validation as Ray tasks, each on a device of its own.

The process that submits them uses no device. Ray starts a task again if its worker dies, and the run then
resumes from its checkpoint in the shared folder.
"""

import logging
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any, TypeVar

import jax
from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.data.cores import usable_cores
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.data.staging import provisional_folder
from mindcraft_jax.errors import MindCraftError, Preempted, TrainingFailed
from mindcraft_jax.training.job import Job
from mindcraft_jax.training.process import log_to_stderr, termination_request, tune_process
from mindcraft_jax.training.scheduling import POLL_SECONDS, Devices, Groups, Work, Workers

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
    """Connects to the Ray cluster at `address`, or uses this process's devices if there is no address."""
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
            _connect(ray, address)
            stack.callback(ray.shutdown)
        stack.enter_context(provisional_folder(workdir))  # which shows a worker that it shares the folder
        yield _RayWorkers(ray, device or _choose_device(ray.cluster_resources(), address), workdir)


def _connect(ray: Any, address: str) -> None:
    # Ray counts all of a machine's cores, even if a scheduler has given this job only some of them.
    confined = address == "local" and usable_cores() != os.cpu_count()
    cores = usable_cores() if confined else None
    try:
        ray.init(address, num_cpus=cores, include_dashboard=False, logging_level=logging.WARNING)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        if "AF_UNIX" in str(error):
            raise MindCraftError(
                "The temporary folder's path is too long for Ray's sockets. "
                "Set RAY_TMPDIR to a folder with a short path, such as /tmp."
            ) from error
        raise MindCraftError(f"Cannot connect to Ray at {address}: {error}") from error


def _choose_device(resources: Mapping[str, float], address: str) -> str:
    """Chooses among the devices that the cluster has now, which says nothing of those that it could add."""
    device = next((kind for kind in _DEVICES if resources.get(kind.upper())), None)
    if device is None:
        raise MindCraftError(
            "The Ray cluster has no workers yet. Say which kind to wait for: --ray-device gpu, tpu or cpu."
        )
    if device == "cpu" and address != "local":
        _log.warning(
            "The Ray cluster has no GPU or TPU now, so every run goes to a CPU. If it adds them on demand, "
            "or they join later, stop this and add --ray-device gpu or --ray-device tpu."
        )
    return device


class _RayWorkers(Workers):
    """Submits tasks without waiting for a device to appear, since only a task makes an autoscaler add one."""

    def __init__(self, ray: Any, device: str, workdir: epath.Path) -> None:
        self.share, self._ray, self._device, self._workdir = (0, 1), ray, device, workdir
        waiting = "" if ray.cluster_resources().get(device.upper()) else ", which has none yet"
        _log.info("Each run gets %s%s", self.describe(), waiting)
        variables = {"MINDCRAFT_PROCESS_COUNT": "1"} | ({"JAX_PLATFORMS": "cpu"} if device == "cpu" else {})
        if folders := os.environ.get("PYTHONPATH"):  # of the user's own parts
            variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, folders.split(os.pathsep)))
        options = _DEVICES[device] | {"max_retries": _RESTARTS, "runtime_env": {"env_vars": variables}}
        self._task = ray.remote(**options)(_on_worker)

    @property
    def platform(self) -> str:
        return self._device

    def describe(self) -> str:
        return f"one {self._device.upper()} of the Ray cluster"

    def call(self, function: Callable[..., _T], *arguments: Any) -> _T:
        with termination_request() as terminated:
            return self._as_task(terminated, function, *arguments)

    def preload(self, data: PreparedData, groups: Groups) -> None:
        """Submits an empty task, so that Ray imports what it needs before several threads submit theirs."""
        self.call(int)

    def _slots(self, most: int) -> list[Devices]:
        return [()] * min(most, _MOST_TASKS)  # Ray chooses the devices

    def _do(self, work: Work, job: Job, devices: Devices, terminated: threading.Event) -> None:
        self._as_task(terminated, _do_job, work, job)

    def _as_task(self, terminated: threading.Event, function: Callable, *arguments: Any) -> Any:
        # Pickled here, so that a worker's failure to load them is reported as any other error is.
        task = self._task.remote(
            str(self._workdir), self._device, self._ray.cloudpickle.dumps((function, arguments))
        )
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


def _on_worker(workdir: str, device: str, call: bytes) -> Any:
    """Checks that this worker has the folder and the device, and then makes the pickled call."""
    log_to_stderr()
    tune_process()
    if not (storage.is_remote(workdir) or storage.exists(epath.Path(workdir))):
        raise MindCraftError(f"A Ray worker cannot see {workdir}. All machines must share that folder.")
    if jax.default_backend() != device:  # JAX falls back to the CPU, where the runs would take days
        raise MindCraftError(
            f"A Ray worker has a {device.upper()}, but its JAX cannot use it. Install this package there "
            "with the `cuda` or `tpu` extra, or add --ray-device cpu."
        )
    function, arguments = pickle.loads(call)
    return function(*arguments)


def _do_job(work: Work, job: Job) -> None:
    storage.retry_while_locked(lambda: work(job, jax.local_devices()[:1], threading.Event()), _LOCK_SECONDS)
