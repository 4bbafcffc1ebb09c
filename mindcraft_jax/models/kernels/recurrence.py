"""A recurrence with a backward pass made for speed, for any cell.

Differentiating a scan adds a kernel-sized gradient at every step. Here the loops only carry vectors,
and the kernel's gradient is one matrix product afterwards. They stop after the last step that is needed.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from mindcraft_jax.kernel_options import KernelOptions
from mindcraft_jax.models.kernels.loops import partial_loop
from mindcraft_jax.models.layers import contract, operand_type

State = Float[Array, "part view width"]
"""Part 0 is the output."""
Cell = Callable[[State, Array, Array], State]
"""The next state, from the last one and from the linear maps of the input and of the last output."""


@partial(jax.custom_vjp, nondiff_argnums=(0, 1, 2))
def recur(
    precision: str,
    options: KernelOptions,
    cell: Cell,
    first: State,
    inputs: Array,
    kernel: Array,
    bias: Array,
    needed: Array | None,
) -> Array:
    return _forward(precision, options, cell, first, inputs, kernel, bias, needed)[0]


def _forward(precision: str, options: KernelOptions, cell: Cell, *arguments: Any) -> tuple[Array, tuple]:
    first, inputs, kernel, bias, needed = arguments
    multiply = _multiplier(precision, kernel.T, inputs.shape[1])

    def advance(state: State, from_input: Array) -> tuple[State, tuple]:
        from_state = multiply(state[0]) + bias
        state = cell(state, from_input, from_state)
        return state, (state, from_state)

    _, (states, from_states) = _scan(options, advance, first, inputs, needed)
    return states, (first, states, inputs, from_states, kernel, needed)


def _backward(precision: str, options: KernelOptions, cell: Cell, saved: tuple, gradients: Array) -> tuple:
    first, states, inputs, from_states, kernel, needed = saved
    before = jnp.concatenate([first[None], states[:-1]])
    multiply = _multiplier(precision, kernel, inputs.shape[1])

    def step_back(later: State, step: tuple) -> tuple[State, tuple]:
        own, *arguments = step
        earlier, to_input, to_state = jax.vjp(cell, *arguments)[1](later + own)
        return earlier.at[0].add(multiply(to_state)), (to_input, to_state)

    steps = (gradients, before, inputs, from_states)
    to_first, (to_inputs, to_states) = _scan(
        options, step_back, jnp.zeros_like(first), steps, needed, reverse=True
    )
    to_kernel = contract("svw,svg->wg", before[:, 0], to_states, precision)
    return to_first, to_inputs, to_kernel, to_states.sum((0, 1)), None


recur.defvjp(_forward, _backward)


def _multiplier(precision: str, matrix: Float[Array, "output input"], views: int) -> Callable[[Array], Array]:
    """Maps each view's vector."""
    matrix = matrix.astype(operand_type(precision))
    if views == 1:  # as a matrix times a vector it takes two thirds of the time
        return lambda rows: contract("oi,i->o", matrix, rows[0], precision)[None]
    transposed = matrix.T
    return lambda rows: contract("vi,io->vo", rows, transposed, precision)


def _scan(
    options: KernelOptions,
    body: Callable,
    carry: Any,
    steps: Any,
    needed: Array | None,
    reverse: bool = False,
) -> tuple:
    """`lax.scan` over the chunks of steps that hold the first `needed`. The other chunks give zeros."""
    body = jax.jit(body)  # so that it is lowered once, however often it is unrolled
    if needed is None:  # unrolling all 21 steps of a plan's GRU would triple the time to compile an update
        return lax.scan(body, carry, steps, reverse=reverse, unroll=min(options.unrolled_steps, 3))
    length = len(jax.tree.leaves(steps)[0])
    size = max(size for size in range(1, options.unrolled_steps + 1) if length % size == 0)
    chunks = jax.tree.map(lambda leaf: leaf.reshape(-1, size, *leaf.shape[1:]), steps)
    count = -(-needed // size)

    def scan_chunk(number: Array, so_far: tuple) -> tuple:
        at = count - 1 - number if reverse else number
        chunk = jax.tree.map(lambda leaf: lax.dynamic_index_in_dim(leaf, at, keepdims=False), chunks)
        carry, outputs = lax.scan(body, so_far[0], chunk, reverse=reverse, unroll=True)
        return carry, jax.tree.map(
            lambda whole, new: lax.dynamic_update_index_in_dim(whole, new, at, 0), so_far[1], outputs
        )

    _, shapes = jax.eval_shape(body, carry, jax.tree.map(lambda leaf: leaf[0], steps))
    empty = jax.tree.map(lambda leaf: jnp.zeros((length // size, size, *leaf.shape), leaf.dtype), shapes)
    carry, outputs = partial_loop("steps", count, length // size, scan_chunk, (carry, empty))
    return carry, jax.tree.map(lambda leaf: leaf.reshape(length, *leaf.shape[2:]), outputs)
