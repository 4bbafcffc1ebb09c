"""Stock layers with PyTorch's default initialisation, and what each `precision` means."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float

from mindcraft_jax.config.config import Config
from mindcraft_jax.kernel_options import KernelOptions, kernel_options
from mindcraft_jax.models.dropout import random_words

# Left alone, GPUs and TPUs round the operands of float32 products to fewer bits.
_PRODUCTS = {"float32": "highest", "tensorfloat32": "tensorfloat32", "bfloat16": "bfloat16"}


@dataclass(frozen=True)
class Compute:
    """How a layer is computed: at which precision, and with which kernel options. None means stock JAX."""

    precision: str
    kernels: KernelOptions | None

    @classmethod
    def of(cls, config: Config, precision: str | None = None) -> "Compute":
        return cls(precision or config.precision, kernel_options() if config.fast_forms else None)


def operand_type(precision: str) -> jnp.dtype:
    return jnp.dtype(jnp.bfloat16 if precision == "bfloat16" else jnp.float32)


def product_precision(precision: str) -> lax.Precision:
    return lax.Precision(_PRODUCTS[precision])


def arithmetic(precision: str) -> AbstractContextManager:
    """Sets the precision of any product that does not name its own."""
    return jax.default_matmul_precision(_PRODUCTS[precision])


def contract(formula: str, *arrays: Array, precision: str) -> Float[Array, "..."]:
    """Computes an einsum in `precision`, with a float32 result."""
    operands = (array.astype(operand_type(precision)) for array in arrays)
    return jnp.einsum(formula, *operands, precision=product_precision(precision)).astype(jnp.float32)


def uniform(fan_in: float) -> Callable[..., Array]:
    def initialise(key: Array, shape: tuple[int, ...], dtype: jax.typing.DTypeLike = jnp.float32) -> Array:
        unit = (random_words(key, math.prod(shape)) >> 8).astype(dtype) / 2**23 - 1
        return (unit * fan_in**-0.5).reshape(shape)

    return initialise


def uniform_param(shape: tuple[int, ...], fan_in: float, rngs: nnx.Rngs) -> nnx.Param:
    return nnx.Param(uniform(fan_in)(rngs.params(), shape))


def layer_options(precision: str, rngs: nnx.Rngs) -> dict[str, Any]:
    """Returns the arguments that make a stock layer compute in `precision`."""
    return {"dtype": operand_type(precision), "precision": product_precision(precision), "rngs": rngs}


def linear(
    inputs: int,
    outputs: int,
    precision: str,
    rngs: nnx.Rngs,
    *,
    fan_in: float | None = None,
    use_bias: bool = True,
    zero_bias: bool = False,
) -> nnx.Linear:
    """Makes an `nnx.Linear`. `fan_in` sets its initial scale, if it is one part of a larger map."""
    initialise = uniform(fan_in or inputs)
    return nnx.Linear(
        inputs,
        outputs,
        use_bias=use_bias,
        kernel_init=initialise,
        bias_init=nnx.initializers.zeros if zero_bias else initialise,
        **layer_options(precision, rngs),
    )


def convolution(
    inputs: int, outputs: int, size: int, stride: int, precision: str, rngs: nnx.Rngs
) -> nnx.Conv:
    """Makes a square `nnx.Conv`, padded by half its size."""
    initialise = uniform(size * size * inputs)
    return nnx.Conv(
        inputs,
        outputs,
        (size, size),
        stride,
        padding=size // 2,
        kernel_init=initialise,
        bias_init=initialise,
        **layer_options(precision, rngs),
    )
