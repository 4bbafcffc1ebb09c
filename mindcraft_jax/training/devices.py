"""Makes the device mesh of one run, and checks that the run's arrays fit in its memory."""

import math
import os
from collections.abc import Sequence
from typing import Any

import humanize
import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from mindcraft_jax.errors import MindCraftError

VIEWS = "view"
"""The mesh's only axis, along which the views of a batch are sharded."""


class OutOfMemory(MindCraftError):
    """A program or an array does not fit on its device. The message ends with what to lower."""

    def __reduce__(self) -> tuple:
        return MindCraftError, self.args  # as a Ray worker sends it, with the advice only once

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause} Lower batch_size or width, use precision=bfloat16, or leave out the longest games."
        )


def make_mesh(batch_size: int, devices: Sequence[jax.Device]) -> Mesh:
    """Makes a mesh, leaving out any devices that would not lower the number of views on each.

    A run on several hosts uses all their devices.
    """
    one_host = len({device.process_index for device in devices}) == 1
    useful = math.ceil(batch_size / math.ceil(batch_size / len(devices))) if one_host else len(devices)
    return Mesh(np.array(devices[:useful]), (VIEWS,))


def padded_rows(views: int, mesh: Mesh) -> int:
    """Rounds the number of views up, so that every device gets as many."""
    return -(-views // mesh.size) * mesh.size


def replicate(tree: Any, mesh: Mesh) -> Any:
    """Copies each array to every device. All hosts must give the same values, as none are sent."""

    def place(leaf: Any) -> jax.Array:
        host = np.array(leaf)
        return jax.make_array_from_callback(
            host.shape, NamedSharding(mesh, PartitionSpec()), host.__getitem__
        )

    return jax.tree.map(place, tree)


def memory_bytes(mesh: Mesh) -> int:
    """Returns the memory of each device. CPU devices have the host's memory."""
    stats = mesh.local_devices[0].memory_stats() or {}
    return stats.get("bytes_limit") or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def program_bytes(program: jax.stages.Compiled) -> int:
    """Returns what a program holds on each device while it runs, by its compiler's plan."""
    plan: Any = program.memory_analysis()
    outputs = plan.output_size_in_bytes - plan.alias_size_in_bytes
    return plan.argument_size_in_bytes + plan.temp_size_in_bytes + outputs


def check_fits(what: str, needed: int, available: int) -> None:
    if needed > available:
        raise OutOfMemory(
            f"{what} needs at least {humanize.naturalsize(needed)} on a device, "
            f"which has {humanize.naturalsize(available)}."
        )


def is_out_of_memory(error: BaseException) -> bool:
    refused = isinstance(error, RuntimeError | ValueError) and "RESOURCE_EXHAUSTED" in str(error)
    return refused or isinstance(error, OutOfMemory | MemoryError)
