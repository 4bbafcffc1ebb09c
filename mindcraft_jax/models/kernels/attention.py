"""Attention for a few queries, which applies the key and value maps on the queries' side."""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mindcraft_jax.models.layers import contract


def attend(
    precision: str, queries: Array, steps: Array, visible: Array, key: Array, value: Array
) -> tuple[Array, Array]:
    probes = contract("vqhd,hdw->vqhw", queries * queries.shape[-1] ** -0.5, key, precision)
    scores = contract("vqhw,vsw->vqhs", probes, steps, precision)
    weights = jax.nn.softmax(jnp.where(visible, scores, -jnp.inf))
    mixed = contract("vqhs,vsw->vqhw", weights, steps, precision)
    return contract("vqhw,hwd->vqhd", mixed, value, precision), weights
