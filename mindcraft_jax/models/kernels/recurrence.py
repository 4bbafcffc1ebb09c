"""A recurrence with a backward pass made for speed, for any cell.

Differentiating a scan adds a kernel-sized gradient at every step. Here the loops only carry vectors,
and the kernel's gradient is one matrix product afterwards. They stop after the last step that is needed.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from mindcraft_jax.kernel_options import KernelOptions
from mindcraft_jax.models.kernels.loops import partial_loop
from mindcraft_jax.models.layers import Compute, contract, operand_type

State = tuple[Float[Array, "view width"], ...]
"""It begins with the output."""


class Cell(NamedTuple):
    step: Callable[[State, Array, Array], State]
    """Gives the next state, from the last one and the linear maps of the input and of the last output."""
    gates: int
    states: int


def scan(
    compute: Compute,
    cell: Cell,
    first: State,
    inputs: Float[Array, "view step gate"],
    kernel: Float[Array, "width gate"],
    bias: Float[Array, " gate"],
    needed: Int[Array, ""] | None = None,
) -> tuple[Float[Array, "view step width"], State]:
    """Returns each step's output and the last state. With `needed`, it may stop after that many steps."""

    def advance(state: State, from_input: Array) -> tuple[State, Array]:
        from_state = contract("vw,wg->vg", state[0], kernel, precision=compute.precision) + bias
        state = cell.step(state, from_input, from_state)
        return state, state[0]

    if compute.kernels:
        last, outputs = _recur(compute, cell, first, inputs.swapaxes(0, 1), kernel, bias, needed)
    else:
        last, outputs = lax.scan(advance, first, inputs.swapaxes(0, 1))
    return outputs.swapaxes(0, 1), last


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _recur(
    compute: Compute,
    cell: Cell,
    first: State,
    inputs: Array,
    kernel: Array,
    bias: Array,
    needed: Array | None,
) -> tuple[State, Array]:
    return _forward(compute, cell, first, inputs, kernel, bias, needed)[0]


def _forward(compute: Any, cell: Cell, *arguments: Any) -> tuple[tuple[State, Array], tuple]:
    first, inputs, kernel, bias, needed = arguments
    multiply = _multiplier(compute.precision, kernel.T, inputs.shape[1])

    def advance(state: State, from_input: Array) -> tuple[State, tuple]:
        from_state = multiply(state[0]) + bias
        state = cell.step(state, from_input, from_state)
        return state, (jnp.stack(state), from_state)

    last, (states, from_states) = _scan(compute.kernels, advance, first, inputs, needed)
    return (last, states[:, 0]), (first, states, inputs, from_states, kernel, needed)


def _backward(compute: Any, cell: Cell, saved: tuple, gradients: tuple[State, Array]) -> tuple:
    (first, states, inputs, from_states, kernel, needed), (to_last, to_outputs) = saved, gradients
    before = jnp.concatenate([jnp.stack(first)[None], states[:-1]])
    multiply = _multiplier(compute.precision, kernel, inputs.shape[1])

    def step_back(later: State, step: tuple) -> tuple[State, tuple]:
        to_output, state, from_input, from_state = step
        _, pull_back = jax.vjp(cell.step, tuple(state), from_input, from_state)
        earlier, to_input, to_state = pull_back((later[0] + to_output, *later[1:]))
        return (earlier[0] + multiply(to_state), *earlier[1:]), (to_input, to_state)

    steps = (to_outputs, before, inputs, from_states)
    to_first, (to_inputs, to_states) = _scan(compute.kernels, step_back, to_last, steps, needed, reverse=True)
    to_kernel = contract("svw,svg->wg", before[:, 0], to_states, precision=compute.precision)
    return to_first, to_inputs, to_kernel, to_states.sum((0, 1)), None


_recur.defvjp(_forward, _backward)


def _multiplier(precision: str, matrix: Float[Array, "output input"], views: int) -> Callable[[Array], Array]:
    """Maps each view's vector."""
    matrix = matrix.astype(operand_type(precision))
    if views == 1:  # as a matrix times a vector it takes two thirds of the time
        return lambda rows: contract("oi,i->o", matrix, rows[0], precision=precision)[None]
    transposed = matrix.T
    return lambda rows: contract("vi,io->vo", rows, transposed, precision=precision)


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
