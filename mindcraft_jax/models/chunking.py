"""Runs a function over the chunks of a view, skipping those that are only padding."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

Stage = Callable[[Any, Any], Any]


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def map_chunks(stage: Stage, shared: Any, chunks: Any, real: Bool[Array, " chunk"]) -> Any:
    """`stage(shared, chunk)` for the real chunks, and zeros for the rest.

    The backward pass recomputes each chunk, so nothing from inside `stage` is stored.
    """
    return lax.map(lambda one: _or_zeros(one[0], stage, shared, one[1]), (real, chunks))


def _forward(stage: Stage, *arguments: Any) -> tuple[Any, tuple]:
    return map_chunks(stage, *arguments), arguments


def _backward(stage: Stage, arguments: tuple, gradients: Any) -> tuple[Any, Any, None]:
    shared, chunks, real = arguments

    def pull_back(chunk: Any, gradient: Any) -> Any:
        return _floats(jax.vjp(lambda *inputs: _floats(stage(*inputs)), shared, chunk)[1](gradient))

    to_shared, to_chunks = lax.map(
        lambda one: _or_zeros(one[0], pull_back, *one[1:]), (real, chunks, _floats(gradients))
    )
    return jax.tree.map(lambda leaf: leaf.sum(0), to_shared), to_chunks, None


map_chunks.defvjp(_forward, _backward)


def _or_zeros(wanted: Array, function: Callable, *arguments: Any) -> Any:
    function = jax.jit(function)  # traced once, for its shapes and for its branch
    shapes = jax.eval_shape(function, *arguments)
    return lax.cond(wanted, function, lambda *_: jax.tree.map(jnp.zeros_like, shapes), *arguments)


def _floats(tree: Any) -> Any:
    """The tree with None for each array that has no gradient."""
    return jax.tree.map(lambda leaf: leaf if jnp.issubdtype(leaf.dtype, jnp.floating) else None, tree)
