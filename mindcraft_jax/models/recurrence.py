"""LSTM and GRU recurrences, with PyTorch's gate equations and a backward pass made for speed.

Differentiating a scan adds a kernel-sized gradient at every step. Here the loops only carry vectors,
and the kernel's gradient is one matrix product afterwards.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from mindcraft_jax.models import layers

State = Float[Array, "part view width"]
"""Part 0 is the output. The LSTM's part 1 is its memory cell."""
Gates = Float[Array, "view gate"]
Cell = Callable[[State, Gates, Gates], State]


def lstm_cell(state: State, from_input: Gates, from_state: Gates) -> State:
    write, forget, candidate, read = jnp.split(from_input + from_state, 4, -1)
    memory = jax.nn.sigmoid(forget) * state[1] + jax.nn.sigmoid(write) * jnp.tanh(candidate)
    return jnp.stack([jax.nn.sigmoid(read) * jnp.tanh(memory), memory])


def gru_cell(state: State, from_input: Gates, from_state: Gates) -> State:
    inputs, states = jnp.split(from_input, 3, -1), jnp.split(from_state, 3, -1)
    reset, update = jax.nn.sigmoid(inputs[0] + states[0]), jax.nn.sigmoid(inputs[1] + states[1])
    return (1 - update) * jnp.tanh(inputs[2] + reset * states[2]) + update * state


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def recur(
    cell: Cell,
    first: State,
    inputs: Float[Array, "step view gate"],
    kernel: Float[Array, "width gate"],
    bias: Float[Array, " gate"],
    needed: Int[Array, ""],
) -> Float[Array, "step part view width"]:
    """The state after each step. Only the first `needed` are valid. Products use the kernel's dtype."""
    return _forward(cell, first, inputs, kernel, bias, needed)[0]


def _loop(needed: Array, steps: int, body: Callable, carry: tuple, *, backwards: bool = False) -> tuple:
    # On a GPU, a trip count that depends on data costs a round trip to the host at every step.
    count, unroll = (needed, None) if layers.on_cpu() else (steps, 8)
    return lax.fori_loop(
        0, count, lambda i, carry: body(count - 1 - i if backwards else i, carry), carry, unroll=unroll
    )


def _multiplier(matrix: Float[Array, "output input"], views: int) -> Callable[[Array], Array]:
    """Maps each view's vector."""
    if views == 1 and layers.on_cpu():  # as a matrix times a vector it takes two thirds of the time
        return lambda rows: layers.contract("oi,i->o", matrix, rows[0], matrix.dtype)[None]
    transposed = matrix.T
    return lambda rows: layers.contract("vi,io->vo", rows, transposed, matrix.dtype)


def _forward(
    cell: Cell, first: State, inputs: Array, kernel: Array, bias: Array, needed: Array
) -> tuple[Array, tuple]:
    multiply = _multiplier(kernel.T, inputs.shape[1])

    def advance(step: Array, carry: tuple) -> tuple:
        state, states, recurrent = carry
        from_state = multiply(state[0]) + bias
        state = cell(state, inputs[step], from_state)
        return state, states.at[step].set(state), recurrent.at[step].set(from_state)

    empty = (first, jnp.zeros((len(inputs), *first.shape)), jnp.zeros_like(inputs))
    _, states, recurrent = _loop(needed, len(inputs), advance, empty)
    return states, (first, states, inputs, recurrent, kernel, needed)


def _backward(cell: Cell, saved: tuple, gradients: Array) -> tuple:
    first, states, inputs, recurrent, kernel, needed = saved
    before = jnp.concatenate([first[None], states[:-1]])
    multiply = _multiplier(kernel, inputs.shape[1])

    def retreat(step: Array, carry: tuple) -> tuple:
        gradient, to_inputs, to_recurrent = carry
        _, pull_back = jax.vjp(cell, before[step], inputs[step], recurrent[step])
        gradient, to_input, to_state = pull_back(gradient + gradients[step])
        gradient = gradient.at[0].add(multiply(to_state))
        return gradient, to_inputs.at[step].set(to_input), to_recurrent.at[step].set(to_state)

    empty = (jnp.zeros_like(first), jnp.zeros_like(inputs), jnp.zeros_like(inputs))
    to_first, to_inputs, to_recurrent = _loop(needed, len(inputs), retreat, empty, backwards=True)
    to_kernel = layers.contract("svw,svg->wg", before[:, 0], to_recurrent, kernel.dtype)
    return to_first, to_inputs, to_kernel.astype(kernel.dtype), to_recurrent.sum((0, 1)), None


recur.defvjp(_forward, _backward)
