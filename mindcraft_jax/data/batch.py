"""What a model is given. Chat and questions are listed with their steps, since most steps have neither."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mindcraft_jax.tasks.registry import find_task
from mindcraft_jax.tasks.task import NO_TARGET as NO_TARGET
from mindcraft_jax.tasks.task import STAGES

if TYPE_CHECKING:  # reading a stored score imports this module, and needs no JAX
    from jaxtyping import Array, Bool, Float, Int, UInt8


class Batch(NamedTuple):
    """Views padded with zeros to one shape. It holds no answer, and no plan that the observer lacks."""

    step_mask: Bool[Array, "view step"]
    game_steps: Int[Array, " view"]
    """The game's length under `paper`, whose position signal needs it; 0 under `causal`."""
    frames: UInt8[Array, "view step 96 96 3"] | None
    """RGB; black where there is no video; None without V."""
    utterance_mask: Bool[Array, "view utterance"]
    utterance_step: Int[Array, "view utterance"]
    speaker: Float[Array, "view utterance 2"]
    """[is player 2, is player 1]"""
    text: Float[Array, "view utterance text"] | None
    """None without D. An encoder that is being trained makes these from `tokens`, before a model is run."""
    question_mask: Bool[Array, "view question"]
    question_step: Int[Array, "view question"]
    question: Float[Array, "view question 100"]
    plan: Float[Array, "view 3 node 81"]
    """The full plan, player 1's and player 2's. Those that the observer may not see are zero."""
    plan_nodes: Int[Array, "view 3"]
    step_features: Mapping[str, Float[Array, "view step width"]] = {}
    """The config's `features`, by name."""
    utterance_features: Mapping[str, Float[Array, "view utterance width"]] = {}
    frame_vectors: Float[Array, "view step width"] | None = None
    """From a pretrained `frame_encoder`. There are then no `frames`."""
    tokens: Int[Array, "view utterance token"] | None = None
    """In place of `text`, if the text encoder is trained."""
    token_mask: Bool[Array, "view utterance token"] | None = None

    def steps_of(self, task: str) -> Int[Array, "view place"]:
        """Returns the steps at which a task is predicted: each question, utterance or tenth, or the last."""
        at = find_task(task).at
        if at in ("view", "tenth"):
            last = (self.step_mask.sum(1, keepdims=True) - 1).clip(0)
            return last if at == "view" else last * np.arange(len(STAGES)) // (len(STAGES) - 1)
        return self.question_step if at == "popup" else self.utterance_step


class Example(NamedTuple):
    """A batch, and for each task the target at each of its places, or NO_TARGET."""

    batch: Batch
    targets: dict[str, Int[Array, "view place ..."]]
