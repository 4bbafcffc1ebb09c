"""The CNN's arithmetic for one view, arranged so that its largest arrays are never stored.

A block is convolution, norm, dropout, max pool, norm, dropout, ReLU. A norm needs the whole view's
statistics, but it is monotonic, so the pool can go first: the pass that convolves also sums the
statistics, and keeps only the largest surviving value of each window. On a CPU each pass takes a few
frames at a time, which stay in the cache, and skips those that are padding.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt8

from mindcraft_jax.models import layers
from mindcraft_jax.models.convolution import Images, Kernel, matmul_convolution, native_convolution
from mindcraft_jax.models.dropout import kept, mask_words

EPSILON = 1e-5
CHUNK_FRAMES = 16
_CORNERS = ((0, 0), (0, 1), (1, 0), (1, 1))
_POOLED_SIZES = (48, 12, 3)


class Moments(NamedTuple):
    mean: Float[Array, "*view channel"]
    variance: Float[Array, "*view channel"]


class NormWeights(NamedTuple):
    scale: Float[Array, " channel"]
    bias: Float[Array, " channel"]
    running: Moments


class BlockWeights(NamedTuple):
    kernel: Kernel
    bias: Float[Array, " channel"]
    before_pool: NormWeights
    after_pool: NormWeights


class _Affine(NamedTuple):
    scale: Float[Array, " channel"]
    shift: Float[Array, " channel"]

    def __call__(self, images: Images) -> Images:
        return images * self.scale[:, None, None, None] + self.shift[:, None, None, None]


def convolve_view(
    blocks: list[BlockWeights],
    frames: UInt8[Array, "step 96 96 3"],
    mask: Bool[Array, " step"],
    key: PRNGKeyArray | None,
    *,
    rate: float,
    precision: str,
) -> tuple[Float[Array, "step 1152"], list[Moments]]:
    """The three blocks' output, and in training (with a key) each norm's statistics for this view."""
    view = _View(mask, key, rate, precision)
    images = view.chunked(frames)
    activate: Callable = lambda images, _: images  # noqa: E731
    words = None
    for block, size in zip(blocks, _POOLED_SIZES, strict=True):
        images, norm = view.run_block(block, size, images, words, activate)
        words, positions = view.draw_words((len(block.bias), size, size))
        activate = partial(view.activate, norm, positions)
    features = jax.vmap(activate)(images, words)
    return jnp.moveaxis(features, -1, 1).reshape(len(frames), -1), view.moments


class _View:
    def __init__(self, mask: Array, key: PRNGKeyArray | None, rate: float, precision: str) -> None:
        self.steps = len(mask)
        self.chunk = CHUNK_FRAMES if layers.on_cpu() and self.steps % CHUNK_FRAMES == 0 else self.steps
        self.mask = self.chunked(mask)
        self.training = key is not None
        self.keys = iter(()) if key is None else iter(jax.random.split(key, 2 * len(_POOLED_SIZES)))
        self.rate = rate if self.training else 0.0
        self.precision = precision
        self.moments: list[Moments] = []

    def chunked(self, steps: Float[Array, "step ..."]) -> Float[Array, "chunk frame ..."]:
        return steps.reshape(-1, self.chunk, *steps.shape[1:])

    def draw_words(self, shape: tuple[int, ...]) -> tuple[Any, Any]:
        if not self.rate:
            return None, None
        steps, positions = mask_words(next(self.keys), self.steps, shape)
        return self.chunked(steps), positions[..., None]

    def activate(self, norm: _Affine, positions: Array, images: Images, words: Array) -> Images:
        images = jax.nn.relu(norm(images))
        return (
            jnp.where(kept(words, positions, self.rate), images / (1 - self.rate), 0) if self.rate else images
        )

    def run_block(
        self, block: BlockWeights, size: int, images: Array, input_words: Array | None, activate: Callable
    ) -> tuple[Array, _Affine]:
        """The pooled images, and the second norm, which the next pass applies as it reads them."""
        # A negative scale turns the largest value into the smallest, so it is moved into the kernel.
        sign = jnp.where(block.before_pool.scale < 0, -1.0, 1.0)
        kernel = _strided_kernel(block.kernel * sign[:, None, None, None]).astype(self.precision)
        words, positions = self.draw_words((len(_CORNERS), len(sign), size, size))

        def convolve_and_pool(mask: Array, images: Array, input_words: Array, words: Array) -> tuple:
            if images.dtype == jnp.uint8:
                images = lax.optimization_barrier(images.transpose(3, 1, 2, 0))
            convolve = matmul_convolution if layers.on_cpu() else native_convolution
            convolved = convolve(activate(images, input_words).astype(self.precision), kernel)
            return *self._pool(convolved, len(sign), words, positions), _sums(convolved, mask, len(sign))

        largest, survivors, sums = self._sweep(convolve_and_pool, images, input_words, words)
        first = self._norm(block.before_pool, sums, (2 * size) ** 2, sign, block.bias)

        def normalise(mask: Array, largest: Array, survivors: Array) -> tuple:
            pooled = first(largest) / (1 - self.rate)
            if self.rate:  # a dropped value is a zero, and takes part in the maximum
                counts = (survivors == len(_CORNERS)) | ((survivors > 0) & (pooled > 0))
                pooled = jnp.where(counts, pooled, 0)
            return pooled.astype(self.precision), _sums(pooled, mask, len(sign))

        pooled, sums = self._sweep(normalise, largest, survivors)
        return pooled, self._norm(block.after_pool, sums, size**2, jnp.ones_like(sign), jnp.zeros_like(sign))

    def _pool(self, convolved: Images, channels: int, words: Array, positions: Array) -> tuple[Images, Any]:
        """The largest value that dropout leaves in each window, and how many it leaves."""
        if len(convolved) > channels:
            corners = list(convolved.reshape(len(_CORNERS), channels, *convolved.shape[1:]))
        else:
            windows = convolved.reshape(channels, convolved.shape[1] // 2, 2, -1, 2, self.chunk)
            corners = [windows[:, :, row, :, column] for row, column in _CORNERS]
        if not self.rate:
            return reduce(_larger, corners), None
        survives = [kept(words, corner, self.rate) for corner in positions]
        survivors = sum(corner.astype(jnp.uint8) for corner in survives)
        largest = reduce(_larger, map(jnp.where, survives, corners, [-jnp.inf] * len(_CORNERS)))
        return jnp.where(survivors > 0, largest, 0), survivors

    def _norm(self, weights: NormWeights, sums: Array, pixels: int, sign: Array, bias: Array) -> _Affine:
        """The batch norm of `sign * x + bias` as a map of x, given the sums of x and of its square."""
        moments = weights.running
        if self.training:
            count = jnp.maximum(self.mask.sum(dtype=jnp.float32), 1) * pixels
            mean, mean_square = sums.sum(0) / count
            moments = Moments(sign * mean + bias, jnp.maximum(mean_square - mean**2, 0))
            self.moments.append(Moments(moments.mean, moments.variance * count / (count - 1)))
        scale = weights.scale * lax.rsqrt(moments.variance + EPSILON)
        return _Affine(scale * sign, weights.bias + scale * (bias - moments.mean))

    def _sweep(self, stage: Callable, *chunks: Any) -> Any:
        """Runs `stage(mask, *chunk)` on every chunk. Its backward pass recomputes it."""
        if len(self.mask) == 1:
            return jax.vmap(stage)(self.mask, *chunks)
        stage = jax.jit(stage)  # traced once, for its shapes and for its branch

        @partial(jax.checkpoint, prevent_cse=False)
        def visit(chunk: tuple) -> Any:
            shapes = jax.eval_shape(stage, *chunk)
            return lax.cond(chunk[0].any(), stage, lambda *_: jax.tree.map(jnp.zeros_like, shapes), *chunk)

        return lax.map(visit, (self.mask, *chunks))


def _strided_kernel(kernel: Kernel) -> Kernel:
    """Turns the first block's 3x3 at stride 1 into a 4x4 at stride 2, with outputs for each pool corner."""
    if kernel.shape[1] != 3:
        return kernel
    margins = [[(0, 0), (row, 1 - row), (column, 1 - column), (0, 0)] for row, column in _CORNERS]
    return jnp.concatenate([jnp.pad(kernel, margin) for margin in margins])


def _larger(a: Array, b: Array) -> Array:
    """A maximum whose gradient goes to the first of equals, as PyTorch's does."""
    return jnp.where(a >= b, a, b)


def _sums(images: Images, mask: Bool[Array, " frame"], channels: int) -> Float[Array, "2 channel"]:
    values = images.astype(jnp.float32).reshape(len(images), -1, len(mask))
    per_frame = jnp.stack([values.sum(1), (values * values).sum(1)])
    return (per_frame * mask).sum(-1).reshape(2, -1, channels).sum(1)
