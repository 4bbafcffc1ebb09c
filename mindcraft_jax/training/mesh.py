"""The device mesh: seeds along one axis, a batch's views along the other."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

SEEDS, VIEWS = "seed", "view"


def make_mesh(seeds: int, batch_size: int, devices: Sequence[jax.Device] | None = None) -> Mesh:
    """The fewest devices that do the work as fast as all would. Several hosts always use all of theirs."""
    if devices is None and jax.process_count() > 1:
        return Mesh(np.array(jax.devices()).reshape(1, -1), (SEEDS, VIEWS))
    devices = devices or jax.devices()
    for_seeds = _useful(seeds, len(devices))
    for_views = _useful(batch_size, len(devices) // for_seeds)
    return Mesh(np.array(devices[: for_seeds * for_views]).reshape(for_seeds, for_views), (SEEDS, VIEWS))


def _useful(items: int, devices: int) -> int:
    return math.ceil(items / math.ceil(items / devices))


def padded(count: int, mesh: Mesh, axis: str) -> int:
    """`count`, rounded up so that it divides evenly along the axis."""
    return math.ceil(count / mesh.shape[axis]) * mesh.shape[axis]


def place_seeds(trees: Sequence[Any], mesh: Mesh) -> Any:
    """One tree of host arrays a seed, stacked on the devices. The last fills any spare places."""
    trees = [*trees, *[trees[-1]] * (padded(len(trees), mesh, SEEDS) - len(trees))]
    sharding = NamedSharding(mesh, PartitionSpec(SEEDS))

    def place(*leaves: np.ndarray) -> jax.Array:
        stacked = np.stack(leaves)
        return jax.make_array_from_callback(stacked.shape, sharding, stacked.__getitem__)

    return jax.tree.map(place, *trees)


def fetch_seed(tree: Any, seed: int) -> Any:
    """A host copy of one seed's part of a tree from `place_seeds`."""

    def fetch(leaf: jax.Array) -> np.ndarray:
        for shard in leaf.addressable_shards:
            held = range(len(leaf))[shard.index[0]]
            if seed in held:
                return np.array(np.asarray(shard.data)[held.index(seed)])
        raise IndexError(f"This process holds no copy of seed {seed}")

    return jax.tree.map(fetch, tree)
