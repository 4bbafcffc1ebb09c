"""Several processes that train one run together."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from mindcraft_jax.errors import MindCraftError

_EXPLICIT = ("MINDCRAFT_COORDINATOR", "MINDCRAFT_PROCESS_COUNT", "MINDCRAFT_PROCESS_ID")


def cluster_arguments(environment: Mapping[str, str]) -> dict[str, Any] | None:
    """What to pass to `jax.distributed.initialize`, from variables alone. None for a process on its own."""
    if any(name in environment for name in _EXPLICIT):
        address, count, index = (environment.get(name, "") for name in _EXPLICIT)
        if not (":" in address and count.isdecimal() and index.isdecimal() and int(index) < int(count)):
            raise MindCraftError(
                f"Set all of {_EXPLICIT[0]} (HOST:PORT), {_EXPLICIT[1]} and {_EXPLICIT[2]} (from 0), "
                f"or none. They are {address!r}, {count!r} and {index!r}."
            )
        explicit = {"coordinator_address": address, "num_processes": int(count), "process_id": int(index)}
        if address.startswith(("127.", "localhost:")):  # JAX would listen on every interface
            explicit["coordinator_bind_address"] = address
        return explicit | {"cluster_detection_method": "deactivate"} if int(count) > 1 else None
    # SLURM_NTASKS is also set in a batch script's own shell, where no other task has been started.
    if environment.get("SLURM_STEP_NUM_TASKS", "1") != "1":
        return {"cluster_detection_method": "slurm"}
    if "," in environment.get("TPU_WORKER_HOSTNAMES", "") or environment.get("MINDCRAFT_CLUSTER") == "tpu":
        return {}  # JAX asks the TPU runtime for the other workers
    return None


def join_cluster() -> None:
    """Call before anything uses a device."""
    arguments = cluster_arguments(os.environ)
    if arguments is not None and not jax.distributed.is_initialized():
        # JAX's own SIGTERM handler would hide the signal from the training loop.
        jax.config.update("jax_enable_preemption_service", False)
        jax.distributed.initialize(**arguments)


def is_leader() -> bool:
    """Whether this is the one process that writes."""
    return jax.process_index() == 0


def on_any_host(*flags: bool) -> list[bool]:
    """Each flag, if any process has raised it. All processes must call this together."""
    if jax.process_count() == 1:
        return list(flags)
    return multihost_utils.process_allgather(np.array(flags)).any(0).tolist()


def as_leader(work: Callable[[], object]) -> None:
    """Only the leader does `work`. The others wait for it, and stop too if it fails."""
    try:
        if is_leader():
            work()
    except Exception:
        on_any_host(True)
        raise
    if on_any_host(False)[0]:
        raise MindCraftError("Process 0 has stopped with an error; its log names the cause.")
