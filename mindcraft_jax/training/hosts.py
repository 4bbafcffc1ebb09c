"""Coordinates the processes that a launcher starts together, which share one run or divide many."""

import logging
import os
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from mindcraft_jax.errors import MindCraftError

_EXPLICIT = ("MINDCRAFT_COORDINATOR", "MINDCRAFT_PROCESS_COUNT", "MINDCRAFT_PROCESS_ID")

_log = logging.getLogger(__name__)


def cluster_arguments(environment: Mapping[str, str]) -> dict[str, Any] | None:
    """Returns the arguments for `jax.distributed.initialize`, or None for a process on its own."""
    if environment.get("MINDCRAFT_PROCESS_COUNT") == "1":
        return None
    on_tpus = (
        "," in environment.get("TPU_WORKER_HOSTNAMES", "") or environment.get("MINDCRAFT_CLUSTER") == "tpu"
    )
    # On a TPU slice, the launcher numbers the workers but names no coordinator.
    if any(name in environment for name in (_EXPLICIT[:1] if on_tpus else _EXPLICIT)):
        return _explicit_arguments(*(environment.get(name, "") for name in _EXPLICIT))
    # SLURM_NTASKS is also set in a batch script's own shell, where no other task has been started.
    if environment.get("SLURM_STEP_NUM_TASKS", "1") != "1":
        return {"cluster_detection_method": "slurm", "local_device_ids": _slurm_gpus(environment)}
    return {} if on_tpus else None  # JAX asks the TPU runtime for the other workers


def process_number(environment: Mapping[str, str]) -> tuple[int, int]:
    """Returns this process's index among those that were started together, and their count."""
    count, index = (environment.get(name, "") for name in _EXPLICIT[1:])
    if count == "1" or (not count and cluster_arguments(environment) is None):
        return 0, 1
    if not count and "SLURM_PROCID" in environment:
        count, index = environment["SLURM_STEP_NUM_TASKS"], environment["SLURM_PROCID"]
    elif not count and (workers := environment.get("TPU_WORKER_HOSTNAMES")):
        count, index = str(workers.count(",") + 1), environment.get("TPU_WORKER_ID", "")
    if not _is_valid_index(index, count):
        raise MindCraftError(
            f"This process cannot tell which runs are its own. Set {_EXPLICIT[1]}, and {_EXPLICIT[2]} "
            f"(from 0). They are {count!r} and {index!r}."
        )
    return int(index), int(count)


def _is_valid_index(index: str, count: str) -> bool:
    return count.isdecimal() and index.isdecimal() and int(index) < int(count)


def _explicit_arguments(address: str, count: str, index: str) -> dict[str, Any]:
    if not (_is_valid_index(index, count) and re.fullmatch(r".+:\d+", address)):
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
    """Returns this task's GPUs. JAX would take only the one numbered SLURM_LOCALID, even if it is absent."""
    visible = environment.get("CUDA_VISIBLE_DEVICES")
    if not visible or "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    gpus = list(range(visible.count(",") + 1))
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", environment["SLURM_STEP_TASKS_PER_NODE"])  # as in 2(x3),1
    tasks_by_node = [int(tasks) for tasks, nodes in groups for _ in range(int(nodes or 1))]
    neighbours = tasks_by_node[int(environment["SLURM_NODEID"])]
    per_task = environment.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2]
    if not per_task and int(environment.get("SLURM_GPUS_ON_NODE", neighbours)) < neighbours:
        raise MindCraftError(
            f"Slurm has started {neighbours} tasks on a node with {environment['SLURM_GPUS_ON_NODE']} GPUs, "
            "so they would share GPUs. Use --ntasks-per-node=1: one task uses all of a node's GPUs."
        )
    if per_task == str(len(gpus)) or len(gpus) < neighbours:
        return gpus  # Slurm shows this task only its own
    return gpus[int(environment["SLURM_LOCALID"]) :: neighbours]


def join_cluster() -> None:
    """Joins the processes that are to train one run together. Call it before anything uses a device."""
    if not jax.distributed.is_initialized():
        _connect()
    # On CPUs, JAX 0.12 hangs in a collective if one process loaded the program and another compiled it.
    if jax.distributed.is_initialized() and jax.default_backend() == "cpu":
        jax.config.update("jax_enable_compilation_cache", False)


def _connect() -> None:
    if (arguments := cluster_arguments(os.environ)) is None:
        use_local_devices_only()
        return
    # GPU processes tune their kernels together, and so hang unless all compile a program at the same time.
    # They do not when only process 0, which alone writes the compilation cache, finds the program there.
    if "xla_gpu_shard_autotuning" not in (flags := os.environ.get("XLA_FLAGS", "")):
        os.environ["XLA_FLAGS"] = f"{flags} --xla_gpu_shard_autotuning=false".strip()
    # JAX's own SIGTERM handler would hide the signal from the training loop.
    jax.config.update("jax_enable_preemption_service", False)
    _log.info("Waiting for the job's other processes. To work alone, set MINDCRAFT_PROCESS_COUNT=1.")
    jax.distributed.initialize(**arguments)


def use_local_devices_only() -> tuple[int, int]:
    """Takes this process's own devices without joining any others, and returns its `process_number`.

    Call it before anything uses a device.
    """
    index, count = process_number(os.environ)
    if count > 1:
        by_slurm = "SLURM_PROCID" in os.environ and _EXPLICIT[1] not in os.environ
        own = _slurm_gpus(os.environ) if by_slurm else None
        if visible := os.environ.get("JAX_LOCAL_DEVICE_IDS") or ",".join(map(str, own or ())):
            jax.config.update("jax_cuda_visible_devices", visible)
            jax.config.update("jax_rocm_visible_devices", visible)
        if "TPU_HOST_BOUNDS" in os.environ:  # Kubernetes sets it to the whole slice
            os.environ["TPU_HOST_BOUNDS"] = "1,1,1"
    # Otherwise one worker of a TPU slice would wait for the others for ever. Other machines ignore it.
    if not any(name in os.environ for name in ("TPU_PROCESS_BOUNDS", "TPU_HOST_BOUNDS")):
        os.environ["TPU_PROCESS_BOUNDS"] = "1,1,1"
    return index, count


def warn_of_idle_devices(batch_size: int) -> None:
    if jax.process_count() > 1 and batch_size < jax.device_count() and is_leader():
        _log.warning(
            "batch_size=%d gives work to only that many of %d devices.", batch_size, jax.device_count()
        )


def is_leader() -> bool:
    """Says whether this is process 0, which alone writes and prints the results of a shared run."""
    return jax.process_index() == 0


@dataclass(frozen=True)
class Hosts:
    """The processes that train one run. Its methods are collectives, so every process must call them."""

    multi_process: bool

    @classmethod
    def of(cls, mesh: jax.sharding.Mesh) -> "Hosts":
        return cls(mesh.is_multi_process)

    @property
    def is_leader(self) -> bool:
        return not self.multi_process or is_leader()

    def any(self, *flags: bool) -> list[bool]:
        """Says, for each flag, whether any process has set it."""
        if not self.multi_process:
            return list(flags)
        return multihost_utils.process_allgather(np.array(flags)).any(0).tolist()

    def all_equal(self, text: str) -> bool:
        """Says whether every process has given the same text."""
        checksum = np.uint32(zlib.crc32(text.encode(errors="backslashreplace")))
        return not self.multi_process or len(np.unique(multihost_utils.process_allgather(checksum))) == 1

    @contextmanager
    def propagate_errors(self) -> Iterator[None]:
        """Stops every process if one raises an error in the block. The others would wait for it for ever."""
        try:
            yield
        except Exception:
            self.any(True)
            raise
        if self.any(False)[0]:
            raise MindCraftError(
                "Another process of this job has stopped with an error; its log names the cause."
            )

    def run_on_leader(self, work: Callable[[], object]) -> None:
        """Calls `work` in the leader alone, while the other processes wait for it."""
        with self.propagate_errors():
            if self.is_leader:
                work()


def all_hosts() -> Hosts:
    """Returns all the processes of this job, for use before a run has its mesh."""
    return Hosts(jax.process_count() > 1)
