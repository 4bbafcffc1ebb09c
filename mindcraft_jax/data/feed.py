"""Puts batches on the devices. Views stay there while they fit; the others are read ahead of each use."""

import copy
import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Sharding
from jaxtyping import Int

from mindcraft_jax.data.batch import Example
from mindcraft_jax.data.encoding import ViewEncoder, Viewpoint
from mindcraft_jax.data.sizes import Size, shared_sizes
from mindcraft_jax.encoders.beliefs import with_beliefs
from mindcraft_jax.game.types import Game
from mindcraft_jax.game.views import View
from mindcraft_jax.kernel_options import kernel_options
from mindcraft_jax.tasks.task import NO_TARGET

NO_VIEW = -1
Rows = Int[np.ndarray, " view"]
"""Which view goes in each row of a batch."""
CACHE_SHARE = 0.3
"""The share of an accelerator's memory that cached views may take."""

_CPU_CACHE_BYTES = 512 * 2**20
_READ_AHEAD = 2


def bytes_of(tree: Any) -> int:
    """Returns the total size of a tree of arrays, or of their shapes alone."""
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


@dataclass
class _CachedViews:
    viewpoint: Viewpoint
    free_bytes: float
    examples: dict[tuple, Example] = field(default_factory=dict)


class DeviceCache:
    """Caches encoded views on each device until it is full, for the most recently used viewpoint.

    It never evicts one view for another, because that gains nothing when epochs are shuffled.
    """

    def __init__(self) -> None:
        self._cached: dict[jax.Device, _CachedViews] = {}
        self._full: set[jax.Device] = set()
        self._lock = threading.Lock()

    def get(self, encoder: ViewEncoder, view: View, size: Size, device: jax.Device) -> Example:
        cached = self._cache_for(encoder.viewpoint, device)
        key = (encoder.training, view.game.name, view.observer, size)
        if key in cached.examples:
            return cached.examples[key]
        example = _encode_on_device(encoder, view, size, device)
        if device.platform == "cpu" and example.batch.frames is not None:
            return example  # decoding frames again costs little beside the CNN
        with self._lock:
            if bytes_of(example) <= cached.free_bytes and key not in cached.examples:
                cached.examples[key] = example
                cached.free_bytes -= bytes_of(example)
        return example

    def evict(self, devices: Iterable[jax.Device]) -> bool:
        """Keeps no view on these devices from now on. Returns False if that frees nothing."""
        with self._lock:
            self._full.update(devices := list(devices))
            evicted = [self._cached.pop(device) for device in devices if device in self._cached]
        return any(cached.examples for cached in evicted)

    def _cache_for(self, viewpoint: Viewpoint, device: jax.Device) -> _CachedViews:
        with self._lock:
            if device not in self._cached or self._cached[device].viewpoint != viewpoint:
                limit = (device.memory_stats() or {}).get("bytes_limit")
                room = CACHE_SHARE * limit if limit else _CPU_CACHE_BYTES
                self._cached[device] = _CachedViews(viewpoint, 0 if device in self._full else room)
            return self._cached[device]


def _encode_on_device(encoder: ViewEncoder, view: View, size: Size, device: jax.Device) -> Example:
    """Encodes a view and puts it on a device, without the frames that only pad it to a shared length."""
    batch, targets = encoder.encode(view, size)
    if batch.frames is not None and (options := kernel_options(device.platform)).one_length:
        chunks = math.ceil(encoder.steps(view) / options.chunk_frames)
        batch = batch._replace(frames=batch.frames[:, : chunks * options.chunk_frames])
    return jax.device_put(Example(batch, targets), device)


class Feed:
    """Batches of `views`. A process reads only the rows of its own devices."""

    def __init__(
        self,
        views: Sequence[View],
        encoder: ViewEncoder,
        device_cache: DeviceCache | None = None,
        platform: str | None = None,
    ) -> None:
        self.views = with_beliefs(views, encoder.viewpoint.beliefs)
        self.encoder, self.device_cache = encoder, device_cache
        options, needed = kernel_options(platform), list(map(encoder.unpadded_size, views))
        self.sizes = shared_sizes(needed, options.lengths, one_length=options.one_length)
        self._readers_loaded = False
        self._shapes = cache(lambda size: jax.eval_shape(lambda blank: blank, encoder.blank(size)))

    @property
    def games(self) -> list[Game]:
        return list({view.game.name: view.game for view in self.views}.values())

    def size(self, rows: Iterable[int]) -> Size:
        return Size.covering(self.sizes[at] for at in rows if at != NO_VIEW)

    def at_one_size(self) -> "Feed":
        """Returns a feed that pads every view to the largest size, and so needs only one program."""
        feed = copy.copy(self)
        feed.sizes = [Size.covering(self.sizes)] * len(self.sizes)
        return feed

    def shapes(self, size: Size, views: int) -> Example:
        """Returns the shapes and types of a batch, for compiling."""
        return jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct((views, *leaf.shape[1:]), leaf.dtype), self._shapes(size)
        )

    def batch(self, rows: Rows, sharding: Sharding) -> Example:
        size, places = self.size(rows), sharding.addressable_devices_indices_map(rows.shape)
        shards = [self._shard(rows[place], size, device) for device, place in places.items()]
        if sharding.num_devices == 1:
            return shards[0]

        def join(*parts: jax.Array) -> jax.Array:
            shape = (len(rows), *parts[0].shape[1:])
            return jax.make_array_from_single_device_arrays(shape, sharding, list(parts))

        return jax.tree.map(join, *shards)

    def load_readers(self) -> None:
        """Reads one video on this thread, because two threads that import its readers can deadlock."""
        viewpoint = self.encoder.viewpoint
        needed = viewpoint.has_pixels or any(feature.uses_video for feature in viewpoint.features)
        if needed and not self._readers_loaded:
            self._readers_loaded = True
            if video := next(filter(None, map(viewpoint.video, self.views)), None):
                video.load()

    def stream(self, schedule: Iterable[Rows], sharding: Sharding) -> Iterator[Example]:
        self.load_readers()
        with ThreadPoolExecutor(_READ_AHEAD) as readers:
            ahead: deque[Future[Example]] = deque()
            for rows in schedule:
                ahead.append(readers.submit(self.batch, rows, sharding))
                if len(ahead) > _READ_AHEAD:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def _shard(self, rows: Rows, size: Size, device: jax.Device) -> Example:
        blank = cache(lambda: jax.device_put(self.encoder.blank(size), device))

        def row(at: int) -> Example:
            if at == NO_VIEW:
                return blank()
            place = self.device_cache.get if self.device_cache else _encode_on_device
            batch, targets = place(self.encoder, self.views[at], self.sizes[at], device)
            wanted = self._shapes(size)
            return Example(_padded(batch, wanted.batch, 0), _padded(targets, wanted.targets, NO_TARGET))

        examples = [row(at) for at in rows]
        return examples[0] if len(examples) == 1 else _concatenate(examples)


def _padded(arrays: Any, shapes: Any, value: int) -> Any:
    """Pads arrays to the given shapes. Only those that are too small are copied."""
    leaves, structure = jax.tree.flatten(arrays)
    wanted = [leaf.shape for leaf in jax.tree.leaves(shapes)]
    if short := [at for at, leaf in enumerate(leaves) if leaf.shape != wanted[at]]:
        padded = _pad([leaves[at] for at in short], tuple(wanted[at] for at in short), value)
        for at, leaf in zip(short, padded, strict=True):
            leaves[at] = leaf
    return jax.tree.unflatten(structure, leaves)


@partial(jax.jit, static_argnums=(1, 2))
def _pad(arrays: list[jax.Array], shapes: tuple[tuple[int, ...], ...], value: int) -> list[jax.Array]:
    return [
        jnp.pad(array, [(0, more) for more in np.subtract(shape, array.shape)], constant_values=value)
        for array, shape in zip(arrays, shapes, strict=True)
    ]


@jax.jit
def _concatenate(examples: list[Example]) -> Example:
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *examples)
