"""The CNN's three blocks over one view, arranged so that their largest arrays are never stored.

On a CPU each pass takes a few frames at a time, which stay in the cache.
"""

import itertools
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt8

from mindcraft_jax.models import layers
from mindcraft_jax.models.chunking import map_chunks
from mindcraft_jax.models.cnn_passes import Activation, Affine, convolve_and_pool, normalise
from mindcraft_jax.models.convolution import CORNERS, kernel_for_tiles
from mindcraft_jax.models.dropout import mask_words

EPSILON = 1e-5
CHUNK_FRAMES = 16
_POOLED_SIZES = (48, 12, 3)


class Moments(NamedTuple):
    mean: Float[Array, "*view channel"]
    variance: Float[Array, "*view channel"]


class NormWeights(NamedTuple):
    scale: Float[Array, " channel"]
    bias: Float[Array, " channel"]
    running: Moments


class BlockWeights(NamedTuple):
    kernel: Float[Array, "output size size channel"]
    bias: Float[Array, " channel"]
    before_pool: NormWeights
    after_pool: NormWeights


class ViewPasses:
    """With a key this is training, and `moments` collects each norm's statistics for the view."""

    def __init__(
        self, mask: Bool[Array, " step"], key: PRNGKeyArray | None, rate: float, precision: str
    ) -> None:
        self.steps = len(mask)
        self.chunk = CHUNK_FRAMES if layers.on_cpu() and self.steps % CHUNK_FRAMES == 0 else self.steps
        self.mask = self._chunked(mask)
        self.key, self.streams = key, itertools.count()
        self.rate = 0.0 if key is None else rate
        self.precision = precision
        self.moments: list[Moments] = []

    def run(
        self, blocks: list[BlockWeights], frames: UInt8[Array, "step 96 96 3"]
    ) -> Float[Array, "step 1152"]:
        images, activation = self._chunked(frames), None
        input_words: Any = None
        for block, size in zip(blocks, _POOLED_SIZES, strict=True):
            shape = (len(block.bias), size, size)
            # A negative scale turns the largest value into the smallest, so its sign moves into the kernel.
            sign = jnp.where(block.before_pool.scale < 0, -1.0, 1.0)
            step_words, position_words = self._draw_words((len(CORNERS), *shape))
            kernel = jnp.moveaxis(block.kernel, 0, -1) * sign
            shared = (activation, kernel_for_tiles(kernel) if activation is None else kernel, position_words)
            largest, choice, sums = self._pass(convolve_and_pool, shared, images, input_words, step_words)
            first = self._norm(block.before_pool, sums, (2 * size) ** 2, sign, block.bias)
            images, sums = self._pass(normalise, first, largest, choice)
            input_words, position_words = self._draw_words(shape)
            activation = Activation(self._norm(block.after_pool, sums, size**2), position_words)
        assert activation is not None
        features = jax.vmap(partial(Activation.__call__, activation, self.rate))(images, input_words)
        return jnp.moveaxis(features, -1, 1).reshape(self.steps, -1)

    def _chunked(self, steps: Array) -> Array:
        return steps.reshape(-1, self.chunk, *steps.shape[1:])

    def _draw_words(self, shape: tuple[int, ...]) -> tuple[Any, Any]:
        if self.key is None or not self.rate:
            return None, None
        steps, positions = mask_words(self.key, self.steps, shape, next(self.streams))
        return self._chunked(steps), positions[..., None]

    def _pass(self, function: Any, shared: Any, *chunked: Any) -> Any:
        stage, chunks = partial(function, self.rate, self.precision), (self.mask, *chunked)
        if len(self.mask) == 1:
            return jax.vmap(lambda chunk: stage(shared, chunk, None)[0])(chunks)
        return map_chunks(stage, shared, chunks, self.mask.any(1))

    def _norm(
        self, weights: NormWeights, sums: Array, pixels: int, sign: Array | float = 1, bias: Array | float = 0
    ) -> Affine:
        """The batch norm of `sign * x + bias` as a map of x, given the sums of x and of its square."""
        moments = weights.running
        if self.key is not None:
            count = jnp.maximum(self.mask.sum(dtype=jnp.float32), 1) * pixels
            mean, mean_square = sums.sum(0) / count
            moments = Moments(sign * mean + bias, jnp.maximum(mean_square - mean**2, 0))
            self.moments.append(Moments(moments.mean, moments.variance * count / (count - 1)))
        scale = weights.scale * lax.rsqrt(moments.variance + EPSILON)
        return Affine(scale * sign, weights.bias + scale * (bias - moments.mean))
