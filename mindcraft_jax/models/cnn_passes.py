"""The two passes of a CNN block over a chunk of frames.

A block is convolution, norm, dropout, max pool, norm, dropout, ReLU. A norm needs the whole view's
statistics, but it is monotonic, so the pool can go first: the pass that convolves also sums the
statistics, and keeps only the largest surviving value of each window. The second pass normalises those.
The second norm, its dropout and the ReLU are left to whichever pass reads the result.
"""

from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, UInt32

from mindcraft_jax.models import layers
from mindcraft_jax.models.convolution import Images, Kernel, matmul_convolution, native_convolution
from mindcraft_jax.models.dropout import kept

CORNERS = ((0, 0), (0, 1), (1, 0), (1, 1))
Sums = Float[Array, "2 channel"]
"""Of the values and of their squares."""


class Affine(NamedTuple):
    scale: Float[Array, " channel"]
    shift: Float[Array, " channel"]

    def __call__(self, images: Images) -> Images:
        return images * self.scale[:, None, None, None] + self.shift[:, None, None, None]


class Activation(NamedTuple):
    norm: Affine
    position_words: UInt32[Array, "channel row column 1"] | None

    def __call__(self, rate: float, images: Images, step_words: UInt32[Array, " frame"]) -> Images:
        images = jax.nn.relu(self.norm(images))
        if self.position_words is None:
            return images
        return jnp.where(kept(step_words, self.position_words, rate), images / (1 - rate), 0)


def convolve_and_pool(
    rate: float, precision: str, shared: tuple, chunk: tuple
) -> tuple[Images, Array | None, Sums]:
    """Each window's largest value that dropout leaves, how many it leaves, and the sums before pooling."""
    (activation, kernel, position_words), (mask, images, input_words, step_words) = shared, chunk
    # The first block reads the frames themselves.
    images = images.transpose(3, 1, 2, 0) if activation is None else activation(rate, images, input_words)
    convolve = matmul_convolution if layers.on_cpu() else native_convolution
    channels = len(kernel)
    convolved = convolve(images.astype(precision), _strided(kernel).astype(precision))
    if len(convolved) > channels:
        # The gradient of a split is one concatenation; that of four slices is four padded arrays to add.
        corners = jnp.split(convolved, len(CORNERS))
        sums = reduce(jnp.add, (_sums(corner, mask) for corner in corners))
    else:
        size = convolved.shape[1] // 2
        windows = convolved.reshape(channels, size, 2, size, 2, -1)
        corners = [windows[:, :, row, :, column] for row, column in CORNERS]
        sums = _sums(convolved, mask)
    if position_words is None:
        return reduce(_larger, corners), None, sums
    survives = [kept(step_words, words, rate) for words in position_words]
    survivors = jnp.asarray(sum(corner.astype(jnp.uint8) for corner in survives))
    largest = reduce(_larger, map(jnp.where, survives, corners, [-jnp.inf] * len(CORNERS)))
    return jnp.where(survivors > 0, largest, 0), survivors, sums


def normalise(rate: float, precision: str, norm: Affine, chunk: tuple) -> tuple[Images, Sums]:
    """What norm, dropout and pool would have given in that order, and its sums."""
    mask, largest, survivors = chunk
    pooled = norm(largest) / (1 - rate)
    if survivors is not None:  # a dropped value is a zero, and takes part in the maximum
        pooled = jnp.where((survivors == len(CORNERS)) | ((survivors > 0) & (pooled > 0)), pooled, 0)
    return pooled.astype(precision), _sums(pooled, mask)


def _strided(kernel: Kernel) -> Kernel:
    """Turns the first block's 3x3 at stride 1 into a 4x4 at stride 2, with outputs for each pool corner."""
    if kernel.shape[1] != 3:
        return kernel
    margins = [[(0, 0), (row, 1 - row), (column, 1 - column), (0, 0)] for row, column in CORNERS]
    return jnp.concatenate([jnp.pad(kernel, margin) for margin in margins])


def _larger(a: Array, b: Array) -> Array:
    """A maximum whose gradient goes to the first of equals, as PyTorch's does."""
    return jnp.where(a >= b, a, b)


def _sums(images: Images, mask: Bool[Array, " frame"]) -> Sums:
    values = images.astype(jnp.float32).reshape(len(images), -1, len(mask))
    per_frame = jnp.stack([values.sum(1), (values * values).sum(1)])
    return (per_frame * mask).sum(-1)
