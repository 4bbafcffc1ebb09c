"""Each step's input to a core: dialogue, question and frame. It is kept sparse until it is projected."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from mindcraft_jax.data.batch import Batch
from mindcraft_jax.tasks.registry import find_task


class Widths(NamedTuple):
    """The sizes of a step's three parts. `dialogue` is 0 without D; `frame` includes any features."""

    dialogue: int
    question: int
    frame: int


class Timeline(NamedTuple):
    """What a `Core` reads. `dense()` gives it as one vector for each step.

    Attributes:
        batch: The batch, whose chat and questions are listed with their steps.
        seen: The encoded frames, then any features. With neither, its view and step axes have size 1.
    """

    batch: Batch
    seen: Float[Array, "view step frame"]

    def with_features(self) -> "Timeline":
        """The batch's features go beside the frame, so that every core takes them."""
        batch = self.batch
        features = [rows for _, rows in sorted(batch.step_features.items())]
        features += [self.spread_utterances(rows) for _, rows in sorted(batch.utterance_features.items())]
        if not features:
            return self
        seen = jnp.broadcast_to(self.seen, (*batch.step_mask.shape, self.seen.shape[-1]))
        return self._replace(seen=jnp.concatenate([seen, *features], -1))

    def asking_for(self, tasks: Sequence[str]) -> tuple["Timeline", dict[str, slice]]:
        """The timeline with a question at each of the tasks' places, and the rows of each kind of place."""
        timeline, rows = self, {"popup": slice(self.batch.question_step.shape[1])}
        for task in tasks:
            if (at := find_task(task).at) not in rows:
                first = timeline.batch.question_step.shape[1]
                timeline = timeline.asking_at(self.batch.steps_of(task))
                rows[at] = slice(first, timeline.batch.question_step.shape[1])
        return timeline, rows

    def asking_at(self, steps: Int[Array, "view place"]) -> "Timeline":
        """A core answers at questions, so each of `steps` is added to those as an empty, masked question."""
        batch, added = self.batch, (0, steps.shape[1])
        asking = batch._replace(
            question_step=jnp.concatenate([batch.question_step, steps], 1),
            question_mask=jnp.pad(batch.question_mask, ((0, 0), added)),
            question=jnp.pad(batch.question, ((0, 0), added, (0, 0))),
        )
        return self._replace(batch=asking)

    def dense(self) -> Float[Array, "view step width"]:
        """The three parts side by side, as the paper has them."""
        batch = self.batch
        parts = [self.spread_questions(batch.question)]
        if batch.text is not None:
            parts.insert(0, self.spread_utterances(self.dialogue))
        seen = jnp.broadcast_to(self.seen, (*batch.step_mask.shape, self.seen.shape[-1]))
        return jnp.concatenate([*parts, seen], -1)

    @property
    def dialogue(self) -> Float[Array, "view utterance dialogue"]:
        assert self.batch.text is not None
        return jnp.concatenate([self.batch.speaker, self.batch.text], -1)

    def spread_utterances(self, rows: Array, onto: Array | None = None) -> Float[Array, "view step width"]:
        return self._spread(rows, self.batch.utterance_step, self.batch.utterance_mask, onto)

    def spread_questions(self, rows: Array, onto: Array | None = None) -> Float[Array, "view step width"]:
        return self._spread(rows, self.batch.question_step, self.batch.question_mask, onto)

    def at_questions(self, steps: Float[Array, "view step width"]) -> Float[Array, "view question width"]:
        return jax.vmap(lambda rows, at: rows[at])(steps, self.batch.question_step)

    def _spread(
        self, rows: Array, at: Int[Array, "view row"], mask: Bool[Array, "view row"], onto: Array | None
    ) -> Array:
        """Adds rows at their steps, averaging those that share one."""
        if onto is None:
            onto = jnp.zeros((*self.batch.step_mask.shape, rows.shape[-1]), rows.dtype)
        views = jnp.arange(len(at))[:, None]
        sharing = jnp.zeros(onto.shape[:2]).at[views, at].add(mask.astype(jnp.float32))[views, at]
        return onto.at[views, at].add(rows * (mask / jnp.maximum(sharing, 1))[..., None])


def place_inputs(batch: Batch, at: str) -> list[Float[Array, "view place width"]]:
    """What a head is told of the place itself: the question, the utterance, or nothing."""
    if at == "utterance":
        line = [] if batch.text is None else [batch.speaker, batch.text]
        return line + [rows for _, rows in sorted(batch.utterance_features.items())]
    return [batch.question] if at == "popup" else []
