"""The base classes of a whole model and of its replaceable parts. See `docs/reference/extending.md`."""

from typing import Any

from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt8

from mindcraft_jax.config.config import Config
from mindcraft_jax.data.batch import Batch
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.models.timeline import Timeline
from mindcraft_jax.tasks.registry import find_task

Logits = dict[str, Float[Array, "view place answer"]]


def check_logits(config: Config, batch: Batch, logits: Logits) -> None:
    for task in map(find_task, config.task):
        wanted = (*batch.steps_of(task.name).shape, len(task.answers))
        if (given := logits[task.name].shape if task.name in logits else "none") != wanted:
            raise MindCraftError(
                f"{task.name} is predicted at each {task.at}, so for this batch it needs logits of the shape "
                f"{wanted}. model={config.model} gave {given}."
            )


class _Stepwise(nnx.Module):
    def start(self, capacity: int) -> Any:
        """Returns the state before a live game of up to `capacity` steps. Padding with zeros extends it."""
        raise MindCraftError(f"{type(self).__name__} has no start() and step(), so it cannot run live.")


class Model(_Stepwise):
    """The base class of a model. It is made as `cls(config, text_width, rngs)`.

    Args:
        config: The run's settings.
        text_width: The size of a line's text vector, or 0 without dialogue.
        rngs: The random streams for its initial weights.
    """

    def __call__(self, batch: Batch, keys: PRNGKeyArray | None = None) -> Logits:
        """Returns the logits of each task. `keys` has a key for each view in training, and is else None."""
        raise NotImplementedError

    def step(self, state: Any, batch: Batch, second: Int[Array, ""]) -> tuple[Any, Logits]:
        """Returns the next live state and the logits, from a batch of one view at the one step `second`."""
        raise NotImplementedError


class Core(_Stepwise):
    """The standard model's sequence layer. It is made as `cls(config, widths, rngs)`.

    Args:
        config: The run's settings. The core's output is `config.width` wide.
        widths: The sizes of a step's dialogue, question and frame parts.
        rngs: The random streams for its initial weights.
    """

    def __call__(self, timeline: Timeline) -> Float[Array, "view question width"]:
        """Returns the output at each question's step, computed from that step and earlier ones."""
        raise NotImplementedError

    def step(
        self, state: Any, timeline: Timeline, second: Int[Array, ""]
    ) -> tuple[Any, Float[Array, " width"]]:
        """Returns the next live state and the output, from a timeline of one view at the step `second`."""
        raise NotImplementedError


class FrameEncoder(nnx.Module):
    """Turns each frame into `width` values. It is made as `cls(config, rngs)`.

    Args:
        config: The run's settings.
        rngs: The random streams for its initial weights.
    """

    width: int

    def __call__(
        self,
        frames: UInt8[Array, "view step 96 96 3"],
        mask: Bool[Array, "view step"],
        keys: PRNGKeyArray | None = None,
    ) -> Float[Array, "view step width"]:
        raise NotImplementedError
