"""Random words by integer hashing. On a CPU each Threefry call is a loop, slow to compile and to run."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, UInt32


def mix(words: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """The multiplying rounds of MurmurHash3's finaliser. The high bits depend on every input bit."""
    words = words * jnp.uint32(0x85EBCA6B)
    return (words ^ (words >> 13)) * jnp.uint32(0xC2B2AE35)


def random_words(key: PRNGKeyArray, count: int, stream: int = 0) -> UInt32[Array, " count"]:
    """A counter, hashed with each word of the key in turn. A longer draw starts with a shorter one."""
    words = jnp.arange(count, dtype=jnp.uint32)
    for salt in (*jax.random.key_data(key), jnp.uint32(stream)):
        words = mix(words + salt)
        words ^= words >> 16
    return words
