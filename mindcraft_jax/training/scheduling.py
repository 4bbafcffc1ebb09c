"""Runs the jobs of a sweep or cross-validation on this process's devices. `on_ray` does so on a cluster.

A run has its devices to itself, and nothing passes between runs. Seeds are not stacked into one program:
they would all be padded to the longest view among them, and last as long as the slowest to stop.
"""

import itertools
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

import jax

from mindcraft_jax.data.cores import usable_cores
from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.errors import MindCraftError, Preempted
from mindcraft_jax.training import hosts
from mindcraft_jax.training.job import Job
from mindcraft_jax.training.preloading import preload
from mindcraft_jax.training.process import termination_request

Devices = Sequence[jax.Device]
Work = Callable[[Job, Devices, threading.Event], None]
"""Does one job on the given devices. It saves and stops once the event is set."""
Groups = Sequence[Sequence[Job]]
"""Jobs, in groups that share compiled code."""

POLL_SECONDS = 0.5

_T = TypeVar("_T")
_log = logging.getLogger(__name__)


class Workers:
    """Runs jobs on this process's devices.

    Attributes:
        share: This process's index among those that a launcher started together, and their count.
    """

    def __init__(self) -> None:
        if jax.distributed.is_initialized() and jax.process_count() > 1:  # Orbax would save only in the first
            raise MindCraftError("This process trains one run with others. Start a sweep as its own command.")
        self.share = hosts.use_local_devices_only()

    @property
    def platform(self) -> str:
        """The kind of device that runs get: `gpu`, `tpu` or `cpu`."""
        return jax.default_backend()

    def describe(self) -> str:
        """Names the devices for the user."""
        try:
            devices = jax.local_devices()
        except RuntimeError as error:
            raise MindCraftError(f"JAX cannot use this machine's accelerator: {error}") from error
        if self.platform == "cpu":
            return f"the CPU, with {usable_cores()} cores"
        return f"{devices[0].device_kind} ({len(devices)} of them)" if devices[1:] else devices[0].device_kind

    def call(self, function: Callable[..., _T], *arguments: Any) -> _T:
        """Calls a function once, in a process that has a device."""
        return function(*arguments)

    def preload(self, data: PreparedData, groups: Groups) -> None:
        """Imports what the jobs need. Call it before `run`, since threads that import can deadlock."""
        preload(data, itertools.chain(*groups))

    def run(
        self, work: Work, groups: Groups, at_once: int | None, *, keep_going: bool
    ) -> dict[str, Exception]:
        """Does the jobs, and returns the failures by label.

        Args:
            work: Does one job.
            groups: The jobs.
            at_once: The most jobs in progress at a time. None gives each device one.
            keep_going: Whether more jobs are started after one has failed.
        """
        jobs, failures = max(sum(map(len, groups)), 1), dict[str, Exception]()
        queues = [iter(list(group)) for group in groups]
        unclaimed = iter(queues)

        def worker(devices: Devices) -> None:
            # It takes whole groups while there are any, so that it compiles little. Then it helps the others.
            for job in itertools.chain.from_iterable(itertools.chain(unclaimed, queues)):
                if terminated.is_set() or (failures and not keep_going):
                    return
                try:
                    with suppress(Preempted):
                        self._do(work, job, devices, terminated)
                except Exception as error:
                    failures[job.label] = error
                    if keep_going:
                        _log.warning("%s failed: %s", job.label, describe_failure(error))

        slots = self._slots(min(jobs, at_once or jobs))
        with termination_request() as terminated, ThreadPoolExecutor(len(slots)) as threads:
            running = [threads.submit(worker, devices) for devices in slots]
            try:
                while wait(running, POLL_SECONDS).not_done:  # a signal's handler runs only when this wakes
                    pass
                for future in running:
                    future.result()
            except BaseException:  # as on Ctrl-C
                terminated.set()
                raise
        return dict(sorted(failures.items()))

    def _slots(self, most: int) -> list[Devices]:
        """Returns the devices of each job that can be in progress at one time."""
        devices = jax.local_devices()
        each = max(len(devices) // most, 1)
        return [devices[at * each :][:each] for at in range(min(len(devices), most))]

    def _do(self, work: Work, job: Job, devices: Devices, terminated: threading.Event) -> None:
        work(job, devices, terminated)


def describe_failure(error: Exception) -> str:
    """Returns an error's message, with its type if it is not one of ours."""
    return str(error) if isinstance(error, MindCraftError) else f"{type(error).__name__}: {error}"
