"""Several processes that train one run together."""

import logging
import os
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from mindcraft_jax.errors import MindCraftError

_EXPLICIT = ("MINDCRAFT_COORDINATOR", "MINDCRAFT_PROCESS_COUNT", "MINDCRAFT_PROCESS_ID")

_log = logging.getLogger(__name__)


def cluster_arguments(environment: Mapping[str, str]) -> dict[str, Any] | None:
    """What to pass to `jax.distributed.initialize`, from variables alone. None for a process on its own."""
    if environment.get("MINDCRAFT_PROCESS_COUNT") == "1":
        return None
    if any(name in environment for name in _EXPLICIT):
        return _explicit_arguments(*(environment.get(name, "") for name in _EXPLICIT))
    # SLURM_NTASKS is also set in a batch script's own shell, where no other task has been started.
    if environment.get("SLURM_STEP_NUM_TASKS", "1") != "1":
        return {"cluster_detection_method": "slurm", "local_device_ids": _slurm_gpus(environment)}
    if "," in environment.get("TPU_WORKER_HOSTNAMES", "") or environment.get("MINDCRAFT_CLUSTER") == "tpu":
        return {}  # JAX asks the TPU runtime for the other workers
    return None


def _explicit_arguments(address: str, count: str, index: str) -> dict[str, Any]:
    numbered = count.isdecimal() and index.isdecimal() and int(index) < int(count)
    if not (numbered and re.fullmatch(r".+:\d+", address)):
        raise MindCraftError(
            f"Set all of {_EXPLICIT[0]} (HOST:PORT), {_EXPLICIT[1]} and {_EXPLICIT[2]} (from 0), "
            f"or none. They are {address!r}, {count!r} and {index!r}."
        )
    return {
        "coordinator_address": address,
        # JAX would listen on every interface.
        "coordinator_bind_address": address if address.startswith(("127.", "localhost:")) else None,
        "num_processes": int(count),
        "process_id": int(index),
        "cluster_detection_method": "deactivate",
    }


def _slurm_gpus(environment: Mapping[str, str]) -> list[int] | None:
    """This task's GPUs. Left alone, JAX takes just the one numbered SLURM_LOCALID, present or not."""
    visible = environment.get("CUDA_VISIBLE_DEVICES")
    if not visible or "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    gpus = list(range(visible.count(",") + 1))
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", environment["SLURM_STEP_TASKS_PER_NODE"])  # as in 2(x3),1
    tasks_by_node = [int(tasks) for tasks, nodes in groups for _ in range(int(nodes or 1))]
    neighbours = tasks_by_node[int(environment["SLURM_NODEID"])]
    if (
        environment.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2] == str(len(gpus))
        or len(gpus) < neighbours
    ):
        return gpus  # Slurm shows this task only its own
    return gpus[int(environment["SLURM_LOCALID"]) :: neighbours]


def join_cluster() -> None:
    """Call before anything uses a device."""
    arguments = cluster_arguments(os.environ)
    if arguments is not None and not jax.distributed.is_initialized():
        # JAX's own SIGTERM handler would hide the signal from the training loop.
        jax.config.update("jax_enable_preemption_service", False)
        jax.distributed.initialize(**arguments)


def warn_of_idle_devices(batch_size: int) -> None:
    if jax.process_count() > 1 and batch_size < jax.device_count() and is_leader():
        _log.warning(
            "batch_size=%d gives work to only that many of %d devices.", batch_size, jax.device_count()
        )


def is_leader() -> bool:
    """Whether this is the one process that writes."""
    return jax.process_index() == 0


def on_any_host(*flags: bool) -> list[bool]:
    """Each flag, if any process has raised it. All processes must call this together."""
    if jax.process_count() == 1:
        return list(flags)
    return multihost_utils.process_allgather(np.array(flags)).any(0).tolist()


def same_on_all_hosts(text: str) -> bool:
    """All processes must call this together."""
    if jax.process_count() == 1:
        return True
    return len(np.unique(multihost_utils.process_allgather(np.uint32(zlib.crc32(text.encode()))))) == 1


@contextmanager
def failing_together() -> Iterator[None]:
    """An error in one process stops them all, where the others would wait for it."""
    try:
        yield
    except Exception:
        on_any_host(True)
        raise
    if on_any_host(False)[0]:
        raise MindCraftError(
            "Another process of this job has stopped with an error; its log names the cause."
        )


def as_leader(work: Callable[[], object]) -> None:
    """Only the leader does `work`. The others wait for it."""
    with failing_together():
        if is_leader():
            work()
