"""Runs a function over the chunks of a view, skipping those that are only padding."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

Stage = Callable[[Any, Any, Any], tuple[Any, Any]]
"""(shared, chunk, notes) -> (outputs, notes). It is given notes only in the backward pass: its own."""


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def map_chunks(stage: Stage, shared: Any, chunks: Any, real: Bool[Array, " chunk"]) -> Any:
    """The stage's outputs for the real chunks, and zeros for the rest.

    The backward pass runs each chunk again, so nothing from inside `stage` is stored but its notes.
    """
    return _map(lambda chunk: stage(shared, chunk, None)[0], chunks, real)


def _forward(stage: Stage, shared: Any, chunks: Any, real: Array) -> tuple[Any, tuple]:
    outputs, notes = _map(lambda chunk: stage(shared, chunk, None), chunks, real)
    return outputs, (shared, chunks, notes, real)


def _backward(stage: Stage, saved: tuple, gradients: Any) -> tuple[Any, Any, None]:
    shared, chunks, notes, real = saved

    def pull_back(chunk: Any, noted: Any, gradient: Any) -> Any:
        _, back = jax.vjp(lambda shared, chunk: _floats(stage(shared, chunk, noted)[0]), shared, chunk)
        return _floats(back(gradient))

    def retreat(at: Array, so_far: tuple) -> tuple:
        total, buffers = so_far
        now = jax.tree.map(lambda whole, buffer: whole if buffer is None else buffer, chunks, buffers)
        one = jax.tree.map(lambda leaf: jnp.asarray(leaf)[at], (real, now, notes, _floats(gradients)))
        to_shared, to_chunk = or_zeros(one[0], pull_back, *one[1:])
        # A chunk's gradient overwrites the chunk, which saves an array of the view's size.
        buffers = jax.tree.map(
            lambda buffer, new: lax.dynamic_update_index_in_dim(buffer, new, at, 0), buffers, to_chunk
        )
        return jax.tree.map(jnp.add, total, to_shared), buffers

    nothing = jax.tree.map(jnp.zeros_like, _floats(shared))
    to_shared, to_chunks = lax.fori_loop(0, len(real), retreat, (nothing, _floats(chunks)))
    return to_shared, to_chunks, None


map_chunks.defvjp(_forward, _backward)


def _map(function: Callable, chunks: Any, real: Array) -> Any:
    return lax.map(lambda one: or_zeros(one[0], function, one[1]), (real, chunks))


def or_zeros(wanted: Array, function: Callable, *arguments: Any) -> Any:
    """The branch also keeps XLA from fusing copies outside it with arithmetic inside, which is slow."""
    function = jax.jit(function)  # traced once, for its shapes and for its branch
    shapes = jax.eval_shape(function, *arguments)
    return lax.cond(wanted, function, lambda *_: jax.tree.map(jnp.zeros_like, shapes), *arguments)


def _floats(tree: Any) -> Any:
    """The tree with None for each array that has no gradient."""
    return jax.tree.map(lambda leaf: leaf if jnp.issubdtype(leaf.dtype, jnp.floating) else None, tree)
