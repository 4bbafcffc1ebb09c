"""The loss of several tasks together."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.task import PLACES

if TYPE_CHECKING:
    from jaxtyping import Array, Float


def weighted_loss(
    logits: Mapping[str, Array],
    targets: Mapping[str, Array],
    shares: Mapping[str, Float[Array, "view place"]],
) -> Float[Array, ""]:
    """Averages, over the tasks of `shares`, each place's loss times its share."""
    import jax.numpy as jnp

    total = jnp.zeros(())
    for at in PLACES:
        if tasks := [task for task in shares if find_task(task).at == at]:
            losses = jnp.stack([find_task(task).loss(logits[task], targets[task]) for task in tasks])
            total += jnp.sum(losses * jnp.stack([shares[task] for task in tasks]))
    return total / len(shares)
