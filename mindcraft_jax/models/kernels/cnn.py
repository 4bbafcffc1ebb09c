"""The CNN, arranged so that its largest arrays are never stored.

A block is convolution, norm, dropout, max pool, norm, dropout, ReLU. A norm needs the whole view's
statistics, but it is monotonic, so the pool can go first: the pass that convolves also sums the
statistics, and keeps only the largest surviving value of each window. A second pass normalises those.
The second norm, its dropout and the ReLU are left to whichever pass reads the result.

Each pass takes a chunk of frames at a time, which stays in the cache.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt8, UInt32

from mindcraft_jax.kernel_options import KernelOptions
from mindcraft_jax.models import layers
from mindcraft_jax.models.dropout import Dropout, keep_mask, mask_words
from mindcraft_jax.models.kernels.chunking import chunked, map_chunks, unfused
from mindcraft_jax.models.kernels.convolution import (
    CORNERS,
    Images,
    convolve,
    convolve_tiles,
    kernel_for_tiles,
    tile,
)
from mindcraft_jax.models.kernels.pooling import NO_CORNER, NONE_DROPPED, Choice, Sums, choose, pool, sums

SHAPES = ((3, 1), (5, 2), (5, 2))
"""The kernel size and the stride that each block must have."""
EPSILON = 1e-5


class Moments(NamedTuple):
    mean: Float[Array, "*view channel"]
    variance: Float[Array, "*view channel"]


def fused_blocks(
    precision: str,
    options: KernelOptions,
    blocks: Sequence[Any],
    frames: UInt8[Array, "view step 96 96 3"],
    mask: Bool[Array, "view step"],
    dropout: Dropout,
    rate: float,
) -> Float[Array, "view step row column channel"]:
    """Computes what the reference blocks of `conv_blocks.py` would with the weights of `blocks`."""
    streams = [(dropout.next_stream(), dropout.next_stream()) for _ in blocks]

    def encode(view: tuple) -> tuple[Array, list[Moments]]:
        frames, mask, key = view
        passes = _ViewPasses(mask, key, _Method(0.0 if key is None else rate, precision, options))
        return passes.run(blocks, streams, frames), passes.moments

    # Under vmap every view would take as many chunks as the longest.
    features, moments = lax.map(encode, (frames, mask, dropout.keys))
    if dropout.training:
        norms = [norm for block in blocks for norm in (block.before_pool, block.after_pool)]
        for norm, seen in zip(norms, moments, strict=True):
            update_running_stats(norm, mask.any(1, keepdims=True), *seen)
    return jnp.moveaxis(features, 2, -1)


def update_running_stats(norm: Any, views: Bool[Array, "view ..."], mean: Array, variance: Array) -> None:
    """Moves a norm's running statistics towards the mean of the real views' own."""
    for running, seen in ((norm.mean, mean), (norm.variance, variance)):
        change = views * (lax.stop_gradient(seen) - running[...])
        running[...] += 0.1 * change.sum(tuple(range(change.ndim - 1))) / jnp.maximum(views.sum(), 1)


class _Method(NamedTuple):
    rate: float
    precision: str
    options: KernelOptions


class _Affine(NamedTuple):
    scale: Float[Array, " channel"]
    shift: Float[Array, " channel"]

    def __call__(self, images: Images) -> Images:
        return images * self.scale[:, None, None, None] + self.shift[:, None, None, None]


class _Activation(NamedTuple):
    norm: _Affine
    position_words: UInt32[Array, "channel row column 1"] | None

    def __call__(self, rate: float, images: Images, step_words: UInt32[Array, " frame"]) -> Images:
        images = jax.nn.relu(self.norm(images))
        if self.position_words is None:
            return images
        return jnp.where(keep_mask(step_words, self.position_words, rate), images / (1 - rate), 0)


class _ViewPasses:
    """The passes over one view. With a key they train, and `moments` collects each norm's statistics."""

    def __init__(self, mask: Bool[Array, " step"], key: PRNGKeyArray | None, method: _Method) -> None:
        self.key, self.method = key, method
        self.mask = self._chunked(mask)
        self.moments: list[Moments] = []

    def run(
        self, blocks: Sequence[Any], streams: Sequence[tuple[int, int]], frames: Array
    ) -> Float[Array, "step channel row column"]:
        images, activation = self._chunked(frames), None
        input_words: Any = None
        size = frames.shape[1]
        for block, (_, stride), (before_pool, after_pool) in zip(blocks, SHAPES, streams, strict=False):
            size //= 2 * stride
            shape = (block.conv.out_features, size, size)
            # A negative scale turns the largest value into the smallest, so its sign moves into the kernel.
            sign = jnp.where(block.before_pool.scale[...] < 0, -1.0, 1.0)
            step_words, position_words = self._draw_words(before_pool, *shape[:2], window=2)
            kernel = block.conv.kernel[...] * sign
            shared = (activation, kernel_for_tiles(kernel) if activation is None else kernel, position_words)
            largest, choice, totals = self._pass(_convolve_and_pool, shared, images, input_words, step_words)
            first = self._norm(block.before_pool, totals, (2 * size) ** 2, sign, block.conv.bias[...])
            images, totals = self._pass(_normalise, first, largest, choice)
            input_words, position_words = self._draw_words(after_pool, *shape[:2], window=1)
            activation = _Activation(self._norm(block.after_pool, totals, size**2), position_words)
        assert activation is not None
        features = jax.vmap(partial(_Activation.__call__, activation, self.method.rate))(images, input_words)
        return jnp.moveaxis(features, -1, 1).reshape(len(frames), *shape)

    def _chunked(self, steps: Array) -> Array:
        return chunked(steps, self.method.options.chunk_frames)

    def _draw_words(self, stream: int, channels: int, size: int, window: int) -> tuple[Any, Any]:
        """Draws the words that `Dropout` would, with the positions apart for each corner of a window."""
        if self.key is None or not self.method.rate:
            return None, None
        steps, positions = mask_words(
            self.key, self.mask.size, (size, window, size, window, channels), stream
        )
        by_corner = positions.transpose(1, 3, 4, 0, 2).reshape(-1, channels, size, size, 1)
        return self._chunked(steps), by_corner if window > 1 else by_corner[0]

    def _pass(self, function: Any, shared: Any, *chunks: Any) -> Any:
        stage = partial(function, self.method)
        return map_chunks(stage, shared, (self.mask, *chunks), self.mask.any(1), self.method.options)

    def _norm(
        self, norm: Any, totals: Array, pixels: int, sign: Array | float = 1, bias: Array | float = 0
    ) -> _Affine:
        """Returns the batch norm of `sign * x + bias` as a map of x, from the sums of x and its square."""
        moments = Moments(norm.mean[...], norm.variance[...])
        if self.key is not None:
            count = jnp.maximum(self.mask.sum(dtype=jnp.float32), 1) * pixels
            mean, mean_square = totals.sum(0) / count
            moments = Moments(sign * mean + bias, jnp.maximum(mean_square - mean**2, 0))
            self.moments.append(Moments(moments.mean, moments.variance * count / (count - 1)))
        scale = norm.scale[...] * lax.rsqrt(moments.variance + EPSILON)
        return _Affine(scale * sign, norm.bias[...] + scale * (bias - moments.mean))


def _convolve_and_pool(
    method: _Method, shared: tuple, chunk: tuple, residuals: tuple | None
) -> tuple[tuple[Images, Choice, Sums], tuple]:
    """Convolves a chunk and max-pools what dropout leaves.

    It returns each window's largest value, the corner that it came from, and the sums before pooling.
    """
    (activation, kernel, position_words), (mask, images, input_words, step_words) = shared, chunk
    rate, precision, options = method
    choice, stored = residuals or (None, None)
    reads_tiles = activation is None
    if reads_tiles:
        convolved = convolve_tiles(
            unfused(options, mask.any(), partial(tile, options), images), kernel, precision, options
        )
    else:
        convolved = convolve(activation(rate, images, input_words), kernel, precision, options)
    if stored is not None:
        convolved = _straight_through(convolved, stored)
    if choice is None:
        survives: Sequence = [True] * len(CORNERS)
        if position_words is not None:
            survives = [keep_mask(step_words, words, rate) for words in position_words]
        choice = choose(reads_tiles, lax.stop_gradient(convolved), survives)
    largest, totals = pool(reads_tiles, convolved, choice, mask)
    # The first block's output is too large to keep, and is computed again instead.
    return (largest, choice, totals), (choice, None if reads_tiles else convolved)


def _normalise(
    method: _Method, norm: _Affine, chunk: tuple, residuals: None
) -> tuple[tuple[Images, Sums], None]:
    """Returns what norm, dropout and pool would have given in that order, and its sums."""
    mask, largest, choice = chunk
    pooled = norm(largest) / (1 - method.rate)
    # A dropped value is a zero, and takes part in the maximum.
    pooled = jnp.where((choice >= NONE_DROPPED) | ((choice != NO_CORNER) & (pooled > 0)), pooled, 0)
    return (pooled.astype(layers.operand_type(method.precision)), sums(pooled, mask)), None


@jax.custom_jvp
def _straight_through(computed: Array, value: Array) -> Array:
    """Returns `value` with the gradient of `computed`, which it equals and which XLA need not compute."""
    return value


_straight_through.defjvp(lambda arguments, tangents: (arguments[1], tangents[0]))
