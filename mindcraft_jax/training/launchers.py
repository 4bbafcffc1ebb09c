"""Reads what a launcher, such as Slurm, has told this process through its environment. Imports no JAX."""

import re
from collections.abc import Mapping
from typing import Any

from mindcraft_jax.errors import MindCraftError

EXPLICIT = ("MINDCRAFT_COORDINATOR", "MINDCRAFT_PROCESS_COUNT", "MINDCRAFT_PROCESS_ID")


def cluster_arguments(environment: Mapping[str, str]) -> dict[str, Any] | None:
    """Returns the arguments for `jax.distributed.initialize`, or None for a process on its own."""
    if environment.get("MINDCRAFT_PROCESS_COUNT") == "1":
        return None
    on_tpus = (
        "," in environment.get("TPU_WORKER_HOSTNAMES", "") or environment.get("MINDCRAFT_CLUSTER") == "tpu"
    )
    # On a TPU slice, the launcher numbers the workers but names no coordinator.
    if any(name in environment for name in (EXPLICIT[:1] if on_tpus else EXPLICIT)):
        return _explicit_arguments(*(environment.get(name, "") for name in EXPLICIT))
    # SLURM_NTASKS is also set in a batch script's own shell, where no other task has been started.
    if environment.get("SLURM_STEP_NUM_TASKS", "1") != "1":
        return {"cluster_detection_method": "slurm", "local_device_ids": slurm_gpus(environment)}
    return {} if on_tpus else None  # JAX asks the TPU runtime for the other workers


def process_number(environment: Mapping[str, str]) -> tuple[int, int]:
    """Returns this process's index among those that were started together, and their count."""
    count, index = (environment.get(name, "") for name in EXPLICIT[1:])
    if count == "1" or (not count and cluster_arguments(environment) is None):
        return 0, 1
    if not count and "SLURM_PROCID" in environment:
        count, index = environment["SLURM_STEP_NUM_TASKS"], environment["SLURM_PROCID"]
    elif not count and (workers := environment.get("TPU_WORKER_HOSTNAMES")):
        count, index = str(workers.count(",") + 1), environment.get("TPU_WORKER_ID", "")
    if not _is_valid_index(index, count):
        raise MindCraftError(
            f"This process cannot tell which runs are its own. Set {EXPLICIT[1]}, and {EXPLICIT[2]} "
            f"(from 0). They are {count!r} and {index!r}."
        )
    return int(index), int(count)


def _is_valid_index(index: str, count: str) -> bool:
    return count.isdecimal() and index.isdecimal() and int(index) < int(count)


def _explicit_arguments(address: str, count: str, index: str) -> dict[str, Any]:
    if not (_is_valid_index(index, count) and re.fullmatch(r".+:\d+", address)):
        raise MindCraftError(
            f"Set all of {EXPLICIT[0]} (HOST:PORT), {EXPLICIT[1]} and {EXPLICIT[2]} (from 0), "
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


def slurm_gpus(environment: Mapping[str, str]) -> list[int] | None:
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
