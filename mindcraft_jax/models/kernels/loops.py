"""Loops that stop where a view's padding starts, under a name from which `estimate` can count their trips."""

import re
from collections.abc import Callable
from typing import Any, Literal

import jax
from jaxtyping import Array, Int

LOOP_NAME = re.compile(r"over_(frames|steps|tokens)_at_most_(\d+)")


def partial_loop(
    over: Literal["frames", "steps"], trips: Int[Array, ""], most: int, body: Callable, carry: Any
) -> Any:
    """Runs `body` for `trips` iterations, where `most` would cover the padding too.

    A loop over frames ends with the view, and one over steps at its last question.
    """
    with jax.named_scope(f"over_{over}_at_most_{most}"):
        return jax.lax.fori_loop(0, trips, body, carry)


def token_loop(tokens: Int[Array, ""], most: int, body: Callable, carry: Any) -> Any:
    """Loops over the chat. `body(start, carry)` takes up to `most` tokens, and returns the next of both."""
    with jax.named_scope(f"over_tokens_at_most_{most}"):
        return jax.lax.while_loop(lambda now: now[0] < tokens, lambda now: body(*now), (0, carry))[1]
