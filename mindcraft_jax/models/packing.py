"""Runs a function over a batch's chat with the lines packed end to end, one window of tokens at a time.

The loop ends at the last real token, so padding costs nothing. The backward pass computes each window again,
so memory does not grow with the amount of chat.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from mindcraft_jax.models.kernels.loops import token_loop


class Lines(NamedTuple):
    tokens: Int[Array, "line token"]
    lengths: Int[Array, " line"]


class Window(NamedTuple):
    """Whole lines, and then padding, whose line number is one past the last."""

    tokens: Int[Array, " token"]
    positions: Int[Array, " token"]
    lines: Int[Array, " token"]


WindowFunction = Callable[[Any, Any, Window], Array]
"""(trained, fixed, window) -> an array"""


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def sum_over_windows(function: WindowFunction, size: int, trained: Any, fixed: Any, lines: Lines) -> Array:
    """Adds up `function` over windows of `size` tokens. Only `trained` gets a gradient."""
    return _add_up(partial(function, trained, fixed), size, lines)


def _forward(function: WindowFunction, size: int, *arguments: Any) -> tuple[Array, tuple]:
    return sum_over_windows(function, size, *arguments), arguments


def _backward(function: WindowFunction, size: int, arguments: tuple, gradient: Array) -> tuple:
    trained, fixed, lines = arguments

    def pull_back(window: Window) -> Any:
        return jax.vjp(lambda trained: function(trained, fixed, window), trained)[1](gradient)[0]

    return _add_up(pull_back, size, lines), None, None


sum_over_windows.defvjp(_forward, _backward)


def _add_up(function: Callable[[Window], Any], size: int, lines: Lines) -> Any:
    assert size >= lines.tokens.shape[1], "a line that fits no window would stall the loop"
    lines = Lines._make(map(jnp.asarray, lines))
    count, ends = len(lines.lengths), jnp.cumsum(lines.lengths)
    function = jax.jit(function)  # traced once, for its shapes and for the loop

    def add_window(start: Array, total: Any) -> tuple[Array, Any]:
        places = start + jnp.arange(size)
        line = jnp.searchsorted(ends, places, side="right", method="compare_all").clip(max=count - 1)
        fits = (places < ends[-1]) & (ends[line] <= start + size)
        positions = jnp.where(fits, places - ends[line] + lines.lengths[line], 0)
        window = Window(lines.tokens[line, positions], positions, jnp.where(fits, line, count))
        return start + fits.sum(), jax.tree.map(jnp.add, total, function(window))

    shapes = jax.eval_shape(function, Window._make([jax.ShapeDtypeStruct((size,), jnp.int32)] * 3))
    return token_loop(ends[-1], size, add_window, jax.tree.map(jnp.zeros_like, shapes))
