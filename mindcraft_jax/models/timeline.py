"""Each step's input to a core: dialogue, question and frame. It is kept sparse until it is projected."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.batch import Batch
from mindcraft_jax.encoders.inputs import find_features
from mindcraft_jax.encoders.vision import frame_width
from mindcraft_jax.game.one_hots import QUESTION_WIDTH
from mindcraft_jax.tasks.registry import find_task


class Widths(NamedTuple):
    """The sizes of a step's three parts. `dialogue` is 0 without D; `frame` includes any features."""

    dialogue: int
    question: int
    frame: int

    @classmethod
    def of(cls, config: Config, text_width: int, frame: int) -> "Widths":
        """Computes the widths. `frame` is that of the model's own frame encoder, if none is pretrained."""
        frame = frame_width(config.frame_model) if config.frame_model else frame
        features = sum(feature.width for feature in find_features(config.features))
        return cls(2 + text_width if config.uses_dialogue else 0, QUESTION_WIDTH, frame + features)


class Timeline(NamedTuple):
    """What a `Core` reads. `dense()` gives it as one vector for each step.

    Attributes:
        batch: The batch, whose chat and questions are listed with their steps.
        seen: The encoded frames, then any features. With neither, its view and step axes have size 1.
    """

    batch: Batch
    seen: Float[Array, "view step frame"]

    @classmethod
    def of(cls, batch: Batch, frames: Float[Array, "view step frame"]) -> "Timeline":
        """Sets the batch's features beside the encoded frames, so that every core takes them."""
        plain = cls(batch, frames)
        features = [rows for _, rows in sorted(batch.step_features.items())]
        features += [plain.spread_utterances(rows) for _, rows in sorted(batch.utterance_features.items())]
        return (
            cls(batch, jnp.concatenate([plain.at_every_step(frames), *features], -1)) if features else plain
        )

    def with_places_of(self, tasks: Sequence[str]) -> tuple["Timeline", dict[str, slice]]:
        """Adds a question wherever a task is predicted, and returns each task's rows among the questions."""
        timeline, rows = self, {"popup": slice(self.batch.question_step.shape[1])}
        for task in tasks:
            if (at := find_task(task).at) not in rows:
                first = timeline.batch.question_step.shape[1]
                timeline = timeline.with_questions_at(self.batch.steps_of(task))
                rows[at] = slice(first, timeline.batch.question_step.shape[1])
        return timeline, {task: rows[find_task(task).at] for task in tasks}

    def with_questions_at(self, steps: Int[Array, "view place"]) -> "Timeline":
        """Adds an empty, masked question at each of `steps`, since a core gives outputs only at questions."""
        batch, added = self.batch, (0, steps.shape[1])
        asking = batch._replace(
            question_step=jnp.concatenate([batch.question_step, steps], 1),
            question_mask=jnp.pad(batch.question_mask, ((0, 0), added)),
            question=jnp.pad(batch.question, ((0, 0), added, (0, 0))),
        )
        return self._replace(batch=asking)

    def dense(self) -> Float[Array, "view step width"]:
        """Returns the three parts side by side, as the paper has them."""
        batch = self.batch
        parts = [self.spread_questions(batch.question)]
        if batch.text is not None:
            parts.insert(0, self.spread_utterances(self.dialogue))
        return jnp.concatenate([*parts, self.at_every_step(self.seen)], -1)

    @property
    def dialogue(self) -> Float[Array, "view utterance dialogue"]:
        assert self.batch.text is not None
        return jnp.concatenate([self.batch.speaker, self.batch.text], -1)

    def spread_utterances(self, rows: Array, onto: Array | None = None) -> Float[Array, "view step width"]:
        return self._spread(rows, self.batch.utterance_step, self.batch.utterance_mask, onto)

    def spread_questions(self, rows: Array, onto: Array | None = None) -> Float[Array, "view step width"]:
        return self._spread(rows, self.batch.question_step, self.batch.question_mask, onto)

    def at_questions(self, steps: Float[Array, "view step width"]) -> Float[Array, "view question width"]:
        return take_rows(steps, self.batch.question_step)

    def at_every_step(self, steps: Float[Array, "#view #step width"]) -> Float[Array, "view step width"]:
        return jnp.broadcast_to(steps, (*self.batch.step_mask.shape, steps.shape[-1]))

    def _spread(
        self, rows: Array, at: Int[Array, "view row"], mask: Bool[Array, "view row"], onto: Array | None
    ) -> Array:
        """Adds rows at their steps, averaging those that share one."""
        if onto is None:
            onto = jnp.zeros((*self.batch.step_mask.shape, rows.shape[-1]), rows.dtype)
        views = jnp.arange(len(at))[:, None]
        sharing = jnp.zeros(onto.shape[:2]).at[views, at].add(mask.astype(jnp.float32))[views, at]
        return onto.at[views, at].add(rows * (mask / jnp.maximum(sharing, 1))[..., None])


def take_rows(steps: Float[Array, "view step width"], rows: Int[Array, "view row"]) -> Array:
    return jax.vmap(lambda view, at: view[at])(steps, rows)


def head_inputs(
    batch: Batch, task: str, plan: Float[Array, "view plan"], outputs: Float[Array, "view place width"]
) -> Float[Array, "view place input"]:
    """Sets side by side the plan, the place that is predicted, and the core's output there.

    The place is the question for a task at popups, and the line for a task at utterances. Others have none.
    """
    line = [] if batch.text is None else [batch.speaker, batch.text]
    line += [rows for _, rows in sorted(batch.utterance_features.items())]
    place = {"popup": [batch.question], "utterance": line}.get(find_task(task).at, [])
    return jnp.concatenate([plan[:, None].repeat(outputs.shape[1], 1), *place, outputs], -1)


def place_width(config: Config, widths: Widths, task: str) -> int:
    """Returns the width of the place in `head_inputs`."""
    line = widths.dialogue + sum(
        one.width for one in find_features(config.features) if one.per == "utterance"
    )
    return {"popup": widths.question, "utterance": line}.get(find_task(task).at, 0)
