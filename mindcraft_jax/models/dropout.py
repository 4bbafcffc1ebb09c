"""Dropout whose mask costs a few integer operations an element.

A key gives one word for each step and one for each position within a step. An element's bits are a hash
of the two. So a mask does not depend on padding or chunking, and XLA fuses it into its user. JAX's own
random bits would, on a CPU, be a loop for each call, slow to compile and to run.
"""

import itertools
import math
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt32


def mix(words: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """Applies the multiplying rounds of MurmurHash3's finaliser. The high bits depend on every input bit."""
    words = words * jnp.uint32(0x85EBCA6B)
    return (words ^ (words >> 13)) * jnp.uint32(0xC2B2AE35)


@partial(jax.jit, static_argnums=1)  # so that a model's many calls are traced once for each size
def random_words(key: PRNGKeyArray, count: int, stream: int = 0) -> UInt32[Array, " count"]:
    """Hashes a counter with each word of the key in turn. A longer draw starts with a shorter one."""
    words = jnp.arange(count, dtype=jnp.uint32)
    for salt in (*jax.random.key_data(key), jnp.uint32(stream)):
        words = mix(words + salt)
        words ^= words >> 16
    return words


def mask_words(
    key: PRNGKeyArray, steps: int, shape: tuple[int, ...], stream: int = 0
) -> tuple[UInt32[Array, " step"], UInt32[Array, "..."]]:
    """Draws the words of the steps and of the positions. One key serves any number of independent streams."""
    positions = random_words(key, math.prod(shape), 2 * stream + 1).reshape(shape)
    return random_words(key, steps, 2 * stream), positions


def keep_mask(
    step_words: UInt32[Array, "..."], position_words: UInt32[Array, "..."], rate: float
) -> Bool[Array, "..."]:
    """Says which elements survive dropout. The two arrays of words broadcast against each other."""
    return mix(step_words ^ position_words) >= jnp.uint32(round(rate * 2**32))


def dropout_mask(keys: PRNGKeyArray, stream: int, shape: tuple[int, ...], rate: float) -> Bool[Array, "..."]:
    """Returns the elements that survive, for an array of `(view, row, ...)` and a key for each view."""

    def of_view(key: PRNGKeyArray) -> Array:
        rows, positions = mask_words(key, shape[1], shape[2:], stream)
        return keep_mask(rows.reshape(-1, *[1] * positions.ndim), positions, rate)

    return jax.vmap(of_view)(keys)


class Dropout:
    """Draws a new mask at each call. `keys` has a key for each view, and is None in evaluation."""

    def __init__(self, keys: PRNGKeyArray | None) -> None:
        self.keys, self.training, self._streams = keys, keys is not None, itertools.count()

    def __call__(self, x: Float[Array, "view row ..."], rate: float) -> Float[Array, "view row ..."]:
        stream = self.next_stream()
        if self.keys is None or rate == 0:
            return x
        return jnp.where(dropout_mask(self.keys, stream, x.shape, rate), x / (1 - rate), 0)

    def next_stream(self) -> int:
        return next(self._streams)


def split_keys(keys: PRNGKeyArray | None, count: int) -> list[PRNGKeyArray | None]:
    """Returns `count` independent sets of the views' keys."""
    if keys is None:
        return [None] * count
    return list(jax.vmap(lambda key: jax.random.split(key, count), out_axes=1)(keys))
