"""The two passes of a CNN block over a chunk of frames.

A block is convolution, norm, dropout, max pool, norm, dropout, ReLU. A norm needs the whole view's
statistics, but it is monotonic, so the pool can go first: the pass that convolves also sums the
statistics, and keeps only the largest surviving value of each window. The second pass normalises those.
The second norm, its dropout and the ReLU are left to whichever pass reads the result.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt32

from mindcraft_jax.models import layers
from mindcraft_jax.models.chunking import or_zeros
from mindcraft_jax.models.convolution import CORNERS, Images, convolve, convolve_tiles, tile
from mindcraft_jax.models.dropout import kept
from mindcraft_jax.models.pooling import NO_CORNER, NONE_DROPPED, Choice, Sums, choose, pool, sums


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
    rate: float, precision: str, shared: tuple, chunk: tuple, notes: tuple | None
) -> tuple[tuple[Images, Choice, Sums], tuple]:
    """Each window's largest value that dropout leaves, which that is, and the sums before pooling."""
    (activation, kernel, position_words), (mask, images, input_words, step_words) = shared, chunk
    choice, noted = notes or (None, None)
    reads_tiles = activation is None
    if reads_tiles:
        tiles = or_zeros(mask.any(), tile, images) if layers.on_cpu() else tile(images)
        convolved = convolve_tiles(tiles, kernel.astype(precision))
    else:
        images = activation(rate, images, input_words)
        convolved = convolve(images.astype(precision), kernel.astype(precision))
    if noted is not None:
        convolved = _known(convolved, noted)
    if choice is None:
        survives: Sequence = [True] * len(CORNERS)
        if position_words is not None:
            survives = [kept(step_words, words, rate) for words in position_words]
        choice = choose(reads_tiles, jax.lax.stop_gradient(convolved), survives)
    largest, totals = pool(reads_tiles, convolved, choice, mask)
    # The first block's output is too large to keep, and is computed again instead.
    return (largest, choice, totals), (choice, None if reads_tiles else convolved)


def normalise(
    rate: float, precision: str, norm: Affine, chunk: tuple, notes: None
) -> tuple[tuple[Images, Sums], None]:
    """What norm, dropout and pool would have given in that order, and its sums."""
    mask, largest, choice = chunk
    pooled = norm(largest) / (1 - rate)
    # A dropped value is a zero, and takes part in the maximum.
    pooled = jnp.where((choice >= NONE_DROPPED) | ((choice != NO_CORNER) & (pooled > 0)), pooled, 0)
    return (pooled.astype(precision), sums(pooled, mask)), None


@jax.custom_jvp
def _known(computed: Array, value: Array) -> Array:
    """`value`, with the gradient of `computed`, which it equals and which XLA then need not compute."""
    return value


_known.defjvp(lambda arguments, tangents: (arguments[1], tangents[0]))
