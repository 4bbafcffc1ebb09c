"""Runs a CNN's blocks, by the fused kernel if that computes the same as they do.

The reference layers here say what the kernel computes, and never run. They are traced beside the model's own
blocks. So they must not share code with those, and a change to the kernel must change them too.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool

from mindcraft_jax.game.types import FRAME_SHAPE
from mindcraft_jax.models.dropout import Dropout, dropout_mask
from mindcraft_jax.models.kernels.cnn import EPSILON, SHAPES, fused_blocks, update_running_stats
from mindcraft_jax.models.layers import Compute, layer_options
from mindcraft_jax.models.traces import trace_digest

Mask = Bool[Array, "view step"]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BlocksInTurn:
    """Computes `x = block(x, mask, dropout)` for each block. `rate` is the config's dropout rate."""

    compute: Compute
    rate: float

    def __call__(self, blocks: nnx.List, frames: Array, mask: Mask, dropout: Dropout) -> Array:
        if options := self.compute.kernels:
            if self._match_the_kernel(blocks, frames, mask, dropout):
                return fused_blocks(self.compute.precision, options, blocks, frames, mask, dropout, self.rate)
            _warn_of_slow_path()
        return _in_turn(blocks, frames, mask, dropout)

    def _match_the_kernel(self, blocks: nnx.List, frames: Array, mask: Mask, dropout: Dropout) -> bool:
        channels = [getattr(getattr(block, "conv", None), "out_features", 0) for block in blocks]
        are_pixels = frames.dtype == jnp.uint8 and frames.shape[2:] == FRAME_SHAPE
        if not (are_pixels and all(channels) and 0 < len(channels) <= len(SHAPES)):
            return False
        sizes = list(zip([FRAME_SHAPE[-1], *channels], channels, SHAPES, strict=False))
        reference = nnx.eval_shape(lambda: nnx.List(_Block(self, *size) for size in sizes))
        return _trace(blocks, frames, mask, dropout) == _trace(reference, frames, mask, dropout)


@cache
def _warn_of_slow_path() -> None:
    _log.warning("The CNN's blocks differ from the fused kernel, so they run as written, which is slower.")


def _in_turn(blocks: Sequence[Any], x: Array, mask: Mask, dropout: Dropout) -> Array:
    for block in blocks:
        x = block(x, mask, dropout)
    return x


def _trace(blocks: nnx.List, frames: Array, mask: Mask, dropout: Dropout) -> tuple[list[str], str]:
    """Returns the names of the weights, which the kernel reads by name, and what is done with them."""
    graph, state = nnx.split(blocks)

    def run(state: nnx.State, frames: Array, mask: Mask, keys: Array | None) -> tuple[Array, nnx.State]:
        copy = nnx.merge(graph, state)
        return _in_turn(copy, frames, mask, type(dropout)(keys)), nnx.state(copy)

    names = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(state)]
    return names, trace_digest(run, state, frames, mask, dropout.keys)


class _Norm(nnx.Module):
    def __init__(self, channels: int) -> None:
        self.scale, self.bias = nnx.Param(jnp.ones(channels)), nnx.Param(jnp.zeros(channels))
        self.mean, self.variance = nnx.BatchStat(jnp.zeros(channels)), nnx.BatchStat(jnp.ones(channels))

    def __call__(self, x: Array, mask: Mask, training: bool) -> Array:
        x, mean, variance = x.astype(jnp.float32), self.mean[...], self.variance[...]
        if training:
            real, axes = mask[:, :, None, None, None], (1, 2, 3)
            count = jnp.maximum(real.sum(axes, keepdims=True), 1) * x.shape[2] * x.shape[3]
            mean = (x * real).sum(axes, keepdims=True) / count
            variance = (jnp.square(x - mean) * real).sum(axes, keepdims=True) / count
            update_running_stats(self, real.any(axes, keepdims=True), mean, variance * count / (count - 1))
        return (x - mean) * jax.lax.rsqrt(variance + EPSILON) * self.scale[...] + self.bias[...]


class _Block(nnx.Module):
    def __init__(self, how: BlocksInTurn, inputs: int, channels: int, shape: tuple[int, int]) -> None:
        (size, stride), options = shape, layer_options(how.compute.precision, nnx.Rngs(0))
        self.conv = nnx.Conv(inputs, channels, (size, size), stride, padding=size // 2, **options)
        self.before_pool, self.after_pool, self.rate = _Norm(channels), _Norm(channels), how.rate

    def __call__(self, x: Array, mask: Mask, dropout: Dropout) -> Array:
        x = self._drop(self.before_pool(self.conv(x), mask, dropout.training), dropout)
        x = nnx.max_pool(x, (2, 2), strides=(2, 2))
        return nnx.relu(self._drop(self.after_pool(x, mask, dropout.training), dropout))

    def _drop(self, x: Array, dropout: Dropout) -> Array:
        stream = dropout.next_stream()
        if dropout.keys is None or self.rate == 0:
            return x
        return jnp.where(dropout_mask(dropout.keys, stream, x.shape, self.rate), x / (1 - self.rate), 0)
