"""Live use of a model whose layers take an optional cache, so that one pass serves offline and live."""

from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from mindcraft_jax.data.batch import Batch
from mindcraft_jax.models.interfaces import Core, Logits, Model
from mindcraft_jax.models.timeline import Timeline


class Cache:
    """What a model's layers remember of a live game before `second`.

    A layer that mixes steps has a method `new_cache(steps)`, which gives its memory before a game of up to
    that many steps. It reads its memory as `cache[self]`, and assigns the next one there.
    """

    def __init__(self, model: Model, memories: list[Any], second: Int[Array, ""]) -> None:
        self.second = second
        self.memories = dict(zip(map(id, _layers_with_memory(model)), memories, strict=True))

    def __getitem__(self, layer: nnx.Module) -> Any:
        return self.memories[id(layer)]

    def __setitem__(self, layer: nnx.Module, memory: Any) -> None:
        self.memories[id(layer)] = memory

    def step(self, core: Core, timeline: Timeline) -> Float[Array, "view question width"]:
        """Runs a core on this second. One that takes no cache has a `step` method instead."""
        if isinstance(core, CachedCore):
            return core(timeline, self)
        self[core], output = core.step(self[core], timeline, self.second)
        return jnp.tile(output, (*timeline.batch.question_step.shape, 1))


class CachedCore(Core):
    """A core that passes a cache to its layers, and so needs no `start` and `step`."""

    def __call__(self, timeline: Timeline, cache: Cache | None = None) -> Float[Array, "view question width"]:
        raise NotImplementedError


class CachedModel(Model):
    """A model whose live step is its ordinary call, with a cache."""

    def __call__(self, batch: Batch, keys: PRNGKeyArray | None = None, cache: Cache | None = None) -> Logits:
        raise NotImplementedError

    def start(self, capacity: int) -> list[Any]:
        return [
            layer.start(capacity) if isinstance(layer, Core) else layer.new_cache(capacity)
            for layer in _layers_with_memory(self)
        ]

    def step(self, state: list[Any], batch: Batch, second: Int[Array, ""]) -> tuple[list[Any], Logits]:
        cache = Cache(self, state, second)
        logits = self(batch, None, cache)
        return list(cache.memories.values()), logits


def _layers_with_memory(model: Model) -> list[Any]:
    return [
        layer
        for _, layer in nnx.iter_modules(model)
        if hasattr(layer, "new_cache") or (isinstance(layer, Core) and not isinstance(layer, CachedCore))
    ]
