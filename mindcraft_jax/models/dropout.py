"""Dropout whose mask costs a few integer operations an element.

Threefry draws one word for each step and one for each position within a step. An element's bits are
a hash of the two. So a mask does not depend on padding or chunking, and XLA fuses it into its user.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt32


def mask_words(
    key: PRNGKeyArray, steps: int, shape: tuple[int, ...]
) -> tuple[UInt32[Array, " step"], UInt32[Array, "..."]]:
    """The random words of the steps and of the positions."""
    # One flat draw compiles faster than two, and with the steps last, padding changes no other word.
    positions = math.prod(shape)
    words = jax.random.bits(key, (positions + steps,), jnp.uint32)
    return words[positions:], words[:positions].reshape(shape)


def kept(
    step_words: UInt32[Array, "..."], position_words: UInt32[Array, "..."], rate: float
) -> Bool[Array, "..."]:
    """Which elements survive. The two arguments broadcast against each other."""
    bits = (step_words ^ position_words) * jnp.uint32(0x85EBCA6B)  # MurmurHash3's finaliser
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits >= jnp.uint32(round(rate * 2**32))


def dropout(
    x: Float[Array, "view row ..."], rate: float, keys: PRNGKeyArray | None
) -> Float[Array, "view row ..."]:
    """`keys` has a key a view. Without keys, as in evaluation, this is the identity."""
    if keys is None or rate == 0:
        return x

    def mask(key: PRNGKeyArray) -> Array:
        rows, positions = mask_words(key, x.shape[1], x.shape[2:])
        return kept(rows.reshape(-1, *[1] * positions.ndim), positions, rate)

    return jnp.where(jax.vmap(mask)(keys), x / (1 - rate), 0)


def split_keys(keys: PRNGKeyArray | None, count: int) -> list[PRNGKeyArray | None]:
    """`count` independent sets of the views' keys."""
    if keys is None:
        return [None] * count
    return list(jax.vmap(lambda key: jax.random.split(key, count), out_axes=1)(keys))
