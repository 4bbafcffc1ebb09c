"""Coordinates the processes that a launcher starts together, which share one run or divide many."""

import logging
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import jax
import numpy as np
from jax.experimental import multihost_utils

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.training.launchers import EXPLICIT, cluster_arguments, process_number, slurm_gpus

_log = logging.getLogger(__name__)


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
        by_slurm = "SLURM_PROCID" in os.environ and EXPLICIT[1] not in os.environ
        own = slurm_gpus(os.environ) if by_slurm else None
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
