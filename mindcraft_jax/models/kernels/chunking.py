"""Runs a function over the chunks of a view's frames, as far as the last that is not padding."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

from mindcraft_jax.kernel_options import KernelOptions
from mindcraft_jax.models.kernels.loops import partial_loop

Stage = Callable[[Any, Any, Any], tuple[Any, Any]]
"""(shared, chunk, residuals) -> (outputs, residuals). It is given its own in the backward pass, else None."""


def chunked(steps: Array, size: int) -> Array:
    """Reshapes (step, ...) to (chunk, step, ...). Steps that do not divide evenly make one chunk."""
    return steps.reshape(-1, len(steps) if len(steps) % size else size, *steps.shape[1:])


def map_chunks(
    stage: Stage, shared: Any, chunks: Any, real: Bool[Array, " chunk"], options: KernelOptions
) -> Any:
    """Applies a stage to each chunk, and returns its outputs.

    The outputs of a chunk that is not real mean nothing, and its floats must be zeros.

    The backward pass runs each chunk again, so nothing from inside `stage` is stored but its residuals.
    """
    if len(real) == 1:
        outputs, _ = stage(shared, _at(chunks, 0), None)
        return jax.tree.map(lambda leaf: leaf[None], outputs)
    return _map_chunks(stage, options, shared, chunks, jnp.asarray(real))


def unfused(options: KernelOptions, real: Array, function: Callable, *arguments: Any) -> Any:
    """Calls a function, whose result counts only if `real`.

    On a CPU it is called in a branch, which keeps XLA from fusing work outside it with work inside.
    """
    if not options.cache_bound:
        return function(*arguments)
    function = jax.jit(function)  # traced once, for its shapes and for its branch
    shapes = jax.eval_shape(function, *arguments)
    return lax.cond(real, function, lambda *_: jax.tree.map(jnp.zeros_like, shapes), *arguments)


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _map_chunks(stage: Stage, options: KernelOptions, shared: Any, chunks: Any, real: Array) -> Any:
    return _map(options, lambda chunk: stage(shared, chunk, None)[0], chunks, real)


def _forward(
    stage: Stage, options: KernelOptions, shared: Any, chunks: Any, real: Array
) -> tuple[Any, tuple]:
    outputs, residuals = _map(options, lambda chunk: stage(shared, chunk, None), chunks, real)
    return outputs, (shared, chunks, residuals, real)


def _backward(stage: Stage, options: KernelOptions, saved: tuple, gradients: Any) -> tuple[Any, Any, None]:
    shared, chunks, residuals, real = saved

    def pull_back(chunk: Any, own: Any, gradient: Any) -> Any:
        _, back = jax.vjp(lambda shared, chunk: _floats(stage(shared, chunk, own)[0]), shared, chunk)
        return _floats(back(gradient))

    def add_chunk(at: Array, so_far: tuple) -> tuple:
        total, buffers = so_far
        now = jax.tree.map(lambda whole, buffer: whole if buffer is None else buffer, chunks, buffers)
        to_shared, to_chunk = unfused(
            options, real[at], pull_back, *_at((now, residuals, _floats(gradients)), at)
        )
        # A chunk's gradient overwrites the chunk, which saves an array of the view's size.
        return jax.tree.map(jnp.add, total, to_shared), _put(buffers, to_chunk, at)

    nothing = jax.tree.map(jnp.zeros_like, _floats(shared))
    to_shared, to_chunks = _over_chunks(real, add_chunk, (nothing, _floats(chunks)))
    return to_shared, to_chunks, None


_map_chunks.defvjp(_forward, _backward)


def _map(options: KernelOptions, function: Callable, chunks: Any, real: Array) -> Any:
    function = jax.jit(function)
    shapes = jax.eval_shape(function, _at(chunks, 0))
    empty = jax.tree.map(lambda leaf: jnp.zeros((len(real), *leaf.shape), leaf.dtype), shapes)

    def add_chunk(at: Array, outputs: Any) -> Any:
        return _put(outputs, unfused(options, real[at], function, _at(chunks, at)), at)

    return _over_chunks(real, add_chunk, empty)


def _over_chunks(real: Array, body: Callable, carry: Any) -> Any:
    trips = (real * jnp.arange(1, len(real) + 1)).max()
    return partial_loop("frames", trips, len(real), body, carry)


def _at(tree: Any, at: Array | int) -> Any:
    return jax.tree.map(lambda leaf: lax.dynamic_index_in_dim(leaf, at, keepdims=False), tree)


def _put(tree: Any, chunk: Any, at: Array) -> Any:
    return jax.tree.map(lambda whole, new: lax.dynamic_update_index_in_dim(whole, new, at, 0), tree, chunk)


def _floats(tree: Any) -> Any:
    """Returns the tree with None for each array that has no gradient."""
    return jax.tree.map(lambda leaf: leaf if jnp.issubdtype(leaf.dtype, jnp.floating) else None, tree)
