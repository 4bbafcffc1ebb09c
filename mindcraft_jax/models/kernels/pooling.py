"""2x2 max pooling of the values that dropout leaves, with the sums that a batch norm needs."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, UInt8

from mindcraft_jax.models.kernels.convolution import CORNERS, Images

NO_CORNER, NONE_DROPPED = 4, 8
Choice = UInt8[Array, "channel row column frame"]
"""The corner of each window's largest survivor, or NO_CORNER; plus NONE_DROPPED if all four survive."""
Sums = Float[Array, "2 channel"]
"""Of the values and of their squares."""


def choose(stacked: bool, images: Images, survives: Sequence[Array | bool]) -> Choice:
    """Finds the corner of each window's largest surviving value.

    The first of equal values wins, as in PyTorch. If `stacked`, each corner has channels of its own.
    """
    best, choice, whole = jnp.array(-jnp.inf, images.dtype), jnp.int32(NO_CORNER), jnp.array(True)
    for at, (corner, alive) in enumerate(zip(_corners(stacked, images), survives, strict=True)):
        wins = alive & (corner > best)
        best, choice, whole = jnp.where(wins, corner, best), jnp.where(wins, at, choice), whole & alive
    return (choice + NONE_DROPPED * whole).astype(jnp.uint8)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def pool(stacked: bool, images: Images, choice: Choice, mask: Bool[Array, " frame"]) -> tuple[Images, Sums]:
    """Returns each window's chosen value, and the sums of all the values and of their squares."""
    largest = jnp.zeros((), images.dtype)
    for at, corner in enumerate(_corners(stacked, images)):
        largest = jnp.where(choice % NONE_DROPPED == at, corner, largest)
    return largest, sums(images, mask).reshape(2, -1, len(largest)).sum(1)


def _pool_backward(stacked: bool, saved: tuple, gradients: tuple) -> tuple[Images, None, None]:
    """Computes the gradient of `pool` in one pass, where automatic differentiation would make several."""
    (images, choice, mask), (to_largest, to_sums) = saved, gradients
    to_value, to_square = (part[:, None, None, None] * mask for part in to_sums)
    corners = [
        jnp.where(choice % NONE_DROPPED == at, to_largest, 0) + to_value + 2 * to_square * corner
        for at, corner in enumerate(_corners(stacked, images))
    ]
    if stacked:
        gradient = jnp.concatenate(corners)
    else:
        gradient = jnp.stack([jnp.stack(corners[:2], 3), jnp.stack(corners[2:], 3)], 2)
    return gradient.reshape(images.shape).astype(images.dtype), None, None


pool.defvjp(lambda stacked, *arguments: (pool(stacked, *arguments), arguments), _pool_backward)


def sums(images: Images, mask: Bool[Array, " frame"]) -> Sums:
    # Rows are summed first, since XLA reduces fastest when what remains is long.
    values = images.astype(jnp.float32).reshape(*images.shape[:2], -1)
    by_column = jnp.stack([values.sum(1), (values * values).sum(1)])
    return (by_column * jnp.tile(mask, images.shape[2])).sum(-1)


def _corners(stacked: bool, images: Images) -> list[Images]:
    if stacked:
        return list(images.reshape(len(CORNERS), -1, *images.shape[1:]))
    channels, rows, columns, _ = images.shape
    windows = images.reshape(channels, rows // 2, 2, columns // 2, 2, -1)
    return [windows[:, :, row, :, column] for row, column in CORNERS]
