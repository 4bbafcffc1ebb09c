"""Runs the jobs of a sweep or cross-validation as Ray tasks, each on a device of its own.

The process that submits them uses no device. Ray starts a task again if its worker dies, and the run then
resumes from its checkpoint in the shared folder.
"""

import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import jax
from etils import epath

from mindcraft_jax import storage
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.errors import MindCraftError, Preempted, TrainingFailed, suggest
from mindcraft_jax.training.process import log_to_stderr, termination_request, tune_process
from mindcraft_jax.training.scheduling import POLL_SECONDS, Work, Workers, log_failure
from mindcraft_jax.training.train import Job

# By preference. A process cannot change its accelerator, so `max_calls` gives each task a new process.
_DEVICES: dict[str, dict[str, Any]] = {
    "gpu": {"num_gpus": 1, "max_calls": 1},
    "tpu": {"resources": {"TPU": 1}, "max_calls": 1},
    "cpu": {"num_cpus": 1},
}
_RESTARTS = 10
_LOCK_SECONDS = 180  # NFS holds a dead node's lock until its lease runs out

_T = TypeVar("_T")
_log = logging.getLogger(__name__)


@contextmanager
def find_workers(address: str | None, device: str | None, workdir: epath.Path) -> Iterator[Workers]:
    """The workers of the Ray cluster at `address`, or this process's devices if there is no address."""
    if device not in (None, *_DEVICES):
        raise MindCraftError(f"Unknown Ray device {device!r}. {suggest(str(device), _DEVICES)}")
    if address is None:
        if device:
            raise MindCraftError("--ray-device needs --ray.")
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
        raise MindCraftError("--ray needs Ray: pip install 'mindcraft-jax[ray]'.") from error

    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))  # Ray prints its news, and the workers' output
        if not ray.is_initialized():
            try:
                ray.init(address, include_dashboard=False, logging_level=logging.WARNING)
            except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                raise MindCraftError(f"Cannot connect to Ray at {address}: {error}") from error
            stack.callback(ray.shutdown)
        ray.util.register_serializer(
            PreparedData,
            serializer=lambda data: (str(data.path), data.dataset.fingerprint),
            deserializer=lambda named: _open_data(*named),
        )
        stack.callback(ray.util.deregister_serializer, PreparedData)
        yield _RayWorkers(ray, device, workdir, stack.enter_context(termination_request()))


class _RayWorkers(Workers):
    def __init__(
        self, ray: Any, device: str | None, workdir: epath.Path, terminated: threading.Event
    ) -> None:
        self.index, self.count = 0, 1
        self._ray, self._workdir, self._terminated = ray, workdir, terminated
        workdir.mkdir(parents=True, exist_ok=True)  # which shows a worker that it shares the file system
        if not self._kinds_present(device):
            _log.info("Waiting for a Ray worker%s to join", f" with a {device.upper()}" if device else "")
        while not (kinds := self._kinds_present(device)):
            self._check_not_terminated()
            time.sleep(POLL_SECONDS)
        _log.info("Each run gets one %s of the Ray cluster", kinds[0].upper())
        variables = {"MINDCRAFT_PROCESS_COUNT": "1"} | ({"JAX_PLATFORMS": "cpu"} if kinds[0] == "cpu" else {})
        if folders := os.environ.get("PYTHONPATH"):  # of the user's own parts
            variables["PYTHONPATH"] = os.pathsep.join(
                str(Path(one).resolve()) for one in folders.split(os.pathsep)
            )
        options = _DEVICES[kinds[0]] | {"max_retries": _RESTARTS, "runtime_env": {"env_vars": variables}}
        self._task = ray.remote(**options)(_on_worker)

    def call(self, function: Callable[..., _T], *arguments: Any) -> _T:
        task = self._submit(function, *arguments)
        return self._result(self._first_to_end([task]))

    def preload(self, data: PreparedData, groups: Sequence[Sequence[Job]]) -> None:
        """Ray runs each job on the main thread of a worker."""

    def run(
        self, work: Work, groups: Sequence[Sequence[Job]], *, at_once: int | None = None, keep_going: bool
    ) -> dict[str, Exception]:
        waiting = deque(job for group in groups for job in group)
        running: dict[Any, Job] = {}
        failures: dict[str, Exception] = {}
        while waiting or running:
            while waiting and (at_once is None or len(running) < at_once):
                job = waiting.popleft()
                running[self._submit(_do_job, work, job)] = job
            job = running.pop(task := self._first_to_end(list(running)))
            try:
                self._result(task)
            except Exception as error:
                failures[job.label] = error
                if not keep_going:
                    break
                log_failure(job, error)
        for task in running:
            self._ray.cancel(task)
        return dict(sorted(failures.items()))

    def _kinds_present(self, wanted: str | None) -> list[str]:
        present = self._ray.cluster_resources()
        return [kind for kind in _DEVICES if present.get(kind.upper()) and wanted in (None, kind)]

    def _submit(self, function: Callable, *arguments: Any) -> Any:
        # Pickled here, so that a worker's failure to load them is reported as any other error is.
        return self._task.remote(str(self._workdir), self._ray.cloudpickle.dumps((function, arguments)))

    def _first_to_end(self, tasks: list) -> Any:
        while True:
            self._check_not_terminated()
            if ended := self._ray.wait(tasks, timeout=POLL_SECONDS)[0]:
                return ended[0]

    def _result(self, task: Any) -> Any:
        try:
            return self._ray.get(task)
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except self._ray.exceptions.RayError as error:
            raise TrainingFailed(f"Ray gave up on a task: {error}") from error

    def _check_not_terminated(self) -> None:
        if self._terminated.is_set():
            raise Preempted


def _on_worker(workdir: str, call: bytes) -> Any:
    from ray import cloudpickle

    log_to_stderr()
    tune_process()
    if not (storage.is_remote(workdir) or storage.exists(epath.Path(workdir))):
        raise MindCraftError(f"A Ray worker cannot see {workdir}. All machines must share that folder.")
    function, arguments = cloudpickle.loads(call)
    return function(*arguments)


def _do_job(work: Work, job: Job) -> None:
    storage.when_unlocked(lambda: work(job, jax.local_devices()[:1], threading.Event()), _LOCK_SECONDS)


@cache
def _open_data(path: str, fingerprint: str) -> PreparedData:
    data = PreparedData(path)
    if data.dataset.fingerprint != fingerprint:
        raise MindCraftError(f"A Ray worker finds another dataset in {path} than the command began with.")
    return data
