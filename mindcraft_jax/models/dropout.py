"""Dropout whose mask costs a few integer operations an element.

A key gives one word for each step and one for each position within a step. An element's bits are a hash
of the two. So a mask does not depend on padding or chunking, and XLA fuses it into its user.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt32

from mindcraft_jax.models.random_words import mix, random_words


def mask_words(
    key: PRNGKeyArray, steps: int, shape: tuple[int, ...], stream: int = 0
) -> tuple[UInt32[Array, " step"], UInt32[Array, "..."]]:
    """The words of the steps and of the positions. One key serves any number of independent streams."""
    positions = random_words(key, math.prod(shape), 2 * stream + 1).reshape(shape)
    return random_words(key, steps, 2 * stream), positions


def kept(
    step_words: UInt32[Array, "..."], position_words: UInt32[Array, "..."], rate: float
) -> Bool[Array, "..."]:
    """Which elements survive. The two arguments broadcast against each other."""
    return mix(step_words ^ position_words) >= jnp.uint32(round(rate * 2**32))


def dropout(
    x: Float[Array, "view row ..."], rate: float, keys: PRNGKeyArray | None, stream: int = 0
) -> Float[Array, "view row ..."]:
    """`keys` has a key a view. Without keys, as in evaluation, this is the identity."""
    if keys is None or rate == 0:
        return x

    def mask(key: PRNGKeyArray) -> Array:
        rows, positions = mask_words(key, x.shape[1], x.shape[2:], stream)
        return kept(rows.reshape(-1, *[1] * positions.ndim), positions, rate)

    return jnp.where(jax.vmap(mask)(keys), x / (1 - rate), 0)


def split_keys(keys: PRNGKeyArray | None, count: int) -> list[PRNGKeyArray | None]:
    """`count` independent sets of the views' keys."""
    if keys is None:
        return [None] * count
    return list(jax.vmap(lambda key: jax.random.split(key, count), out_axes=1)(keys))
