"""PyTorch's default initialisation, and what each `precision` means."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from mindcraft_jax.models.dropout import random_words

# Left alone, GPUs and TPUs round the operands of float32 products to fewer bits.
_PRODUCTS = {"float32": "highest", "tensorfloat32": "tensorfloat32", "bfloat16": "bfloat16"}


def operand_type(precision: str) -> jnp.dtype:
    return jnp.dtype(jnp.bfloat16 if precision == "bfloat16" else jnp.float32)


def product_precision(precision: str) -> lax.Precision:
    return lax.Precision(_PRODUCTS[precision])


def arithmetic(precision: str) -> AbstractContextManager:
    """The precision of any product that does not name its own."""
    return jax.default_matmul_precision(_PRODUCTS[precision])


def contract(formula: str, a: Array, b: Array, precision: str) -> Float[Array, "..."]:
    """An einsum of operands in `precision`, with a float32 result."""
    operands = (operand.astype(operand_type(precision)) for operand in (a, b))
    return jnp.einsum(formula, *operands, precision=product_precision(precision)).astype(jnp.float32)


def uniform(fan_in: float) -> Callable[..., Array]:
    def initialise(key: Array, shape: tuple[int, ...], dtype: jax.typing.DTypeLike = jnp.float32) -> Array:
        unit = (random_words(key, math.prod(shape)) >> 8).astype(dtype) / 2**23 - 1
        return (unit * fan_in**-0.5).reshape(shape)

    return initialise


def uniform_param(shape: tuple[int, ...], fan_in: float, rngs: nnx.Rngs) -> nnx.Param:
    return nnx.Param(uniform(fan_in)(rngs.params(), shape))


def layer_options(precision: str, rngs: nnx.Rngs) -> dict[str, Any]:
    """What a stock layer takes to compute in `precision`."""
    return {"dtype": operand_type(precision), "precision": product_precision(precision), "rngs": rngs}


def linear(inputs: int, outputs: int, precision: str, rngs: nnx.Rngs) -> nnx.Linear:
    initialise = uniform(inputs)
    return nnx.Linear(
        inputs, outputs, kernel_init=initialise, bias_init=initialise, **layer_options(precision, rngs)
    )
