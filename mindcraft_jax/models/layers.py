"""PyTorch's default initialisation, and the choice of arithmetic."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, DTypeLike, Float

from mindcraft_jax.models.random_words import random_words


def on_cpu() -> bool:
    """Whether to trace the CPU's forms, which skip padding, or an accelerator's, which have no branches."""
    return jax.default_backend() == "cpu"


def uniform(fan_in: float) -> Callable[..., Array]:
    def initialise(key: Array, shape: tuple[int, ...], dtype: jnp.dtype = jnp.float32) -> Array:
        unit = (random_words(key, math.prod(shape)) >> 8).astype(dtype) / 2**23 - 1
        return (unit * fan_in**-0.5).reshape(shape)

    return initialise


def uniform_param(shape: tuple[int, ...], fan_in: float, rngs: nnx.Rngs) -> nnx.Param:
    return nnx.Param(uniform(fan_in)(rngs.params(), shape))


def linear(inputs: int, outputs: int, precision: str, rngs: nnx.Rngs) -> nnx.Linear:
    initialise = uniform(inputs)
    return nnx.Linear(
        inputs, outputs, dtype=precision, kernel_init=initialise, bias_init=initialise, rngs=rngs
    )


def contract(formula: str, a: Array, b: Array, precision: DTypeLike) -> Float[Array, "..."]:
    """An einsum of operands in `precision`, with a float32 result."""
    return jnp.einsum(formula, a.astype(precision), b.astype(precision)).astype(jnp.float32)
