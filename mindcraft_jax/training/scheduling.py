"""Runs the jobs of a sweep or cross-validation on this process's devices. `on_ray` does so on a cluster.

A run has its devices to itself, and nothing passes between runs. Seeds are not stacked into one program:
they would all be padded to the longest view among them, and last as long as the slowest to stop.
"""

import itertools
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

import jax

from mindcraft_jax.data.prepared import PreparedData
from mindcraft_jax.errors import MindCraftError, Preempted
from mindcraft_jax.training import hosts
from mindcraft_jax.training.preloading import preload
from mindcraft_jax.training.process import termination_request
from mindcraft_jax.training.train import Job

Work = Callable[[Job, Sequence[jax.Device], threading.Event], None]
"""Does one job on the given devices. It saves and stops once the event is set."""

POLL_SECONDS = 0.5

_T = TypeVar("_T")
_log = logging.getLogger(__name__)


class Workers:
    """This process's devices. Of processes that a launcher started together, each takes a fixed share."""

    def __init__(self) -> None:
        self.index, self.count = hosts.work_apart()

    def call(self, function: Callable[..., _T], *arguments: Any) -> _T:
        """Calls a function once, in a process that has a device."""
        return function(*arguments)

    def share(self, groups: Sequence[Sequence[Job]]) -> list[list[Job]]:
        """This process's jobs. They are dealt out one by one, because groups differ widely in cost."""
        turns = itertools.cycle(range(self.count))
        return [[job for job in group if next(turns) == self.index] for group in groups]

    def preload(self, data: PreparedData, groups: Sequence[Sequence[Job]]) -> None:
        """Call it before `run`, whose threads must not be the first to import anything."""
        preload(data, itertools.chain(*groups))

    def run(
        self, work: Work, groups: Sequence[Sequence[Job]], *, at_once: int | None = None, keep_going: bool
    ) -> dict[str, Exception]:
        """Does the jobs, and gives the failures by label.

        Args:
            work: Does one job.
            groups: The jobs. Those of a group share compiled code.
            at_once: The most jobs in progress at a time. The default is one for each device.
            keep_going: Whether more jobs are started after one has failed.
        """
        jobs, devices = sum(map(len, groups)), jax.local_devices()
        workers = max(min(len(devices), jobs, at_once or jobs), 1)
        each = len(devices) // workers
        failures: dict[str, Exception] = {}
        queues = [iter(list(group)) for group in groups]
        untouched = iter(queues)

        def jobs_to_do() -> Iterator[Job]:
            # A device takes whole groups while there are any, so that it compiles little. Then it helps out.
            for queue in itertools.chain(untouched, queues):
                yield from queue

        def worker(own: Sequence[jax.Device]) -> None:
            for job in jobs_to_do():
                if terminated.is_set() or (failures and not keep_going):
                    return
                try:
                    with suppress(Preempted):
                        work(job, own, terminated)
                except Exception as error:
                    failures[job.label] = error
                    if keep_going:
                        log_failure(job, error)

        with termination_request() as terminated, ThreadPoolExecutor(workers) as threads:
            running = [threads.submit(worker, devices[at * each :][:each]) for at in range(workers)]
            try:
                while wait(running, POLL_SECONDS).not_done:  # a signal's handler runs only when this wakes
                    pass
                for future in running:
                    future.result()
            except BaseException:  # as on Ctrl-C
                terminated.set()
                raise
        return dict(sorted(failures.items()))


def describe_failure(error: Exception) -> str:
    return str(error) if isinstance(error, MindCraftError) else f"{type(error).__name__}: {error}"


def log_failure(job: Job, error: Exception) -> None:
    _log.warning("%s failed: %s", job.label, describe_failure(error))
