"""A linear map of `Timeline.dense()` that projects chat and questions only where they occur."""

import jax.numpy as jnp
from jaxtyping import Array

from mindcraft_jax.models.layers import contract
from mindcraft_jax.models.timeline import Timeline


def project_steps(
    precision: str, timeline: Timeline, dialogue: Array | None, question: Array, frame: Array, bias: Array
) -> Array:
    def project(rows: Array, kernel: Array) -> Array:
        return contract("vri,io->vro", rows, kernel, precision)

    steps = project(timeline.seen, frame) + bias
    steps = jnp.broadcast_to(steps, (*timeline.batch.step_mask.shape, steps.shape[-1]))
    steps = timeline.spread_questions(project(timeline.batch.question, question), steps)
    if dialogue is not None:
        steps = timeline.spread_utterances(project(timeline.dialogue, dialogue), steps)
    return steps
