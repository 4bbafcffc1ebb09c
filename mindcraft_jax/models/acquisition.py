"""The plan acquisition model of Bara et al. (2023): the paper's steps and core, with another head."""

from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from mindcraft_jax.config.config import Config
from mindcraft_jax.config.parts import AcquisitionSettings
from mindcraft_jax.game import one_hots
from mindcraft_jax.game.vocabulary import MATERIALS
from mindcraft_jax.models.dropout import Dropout
from mindcraft_jax.models.layers import layer_options
from mindcraft_jax.models.paper import PaperModel
from mindcraft_jax.tasks.missing import require_plan_tasks
from mindcraft_jax.tasks.registry import answers_of

_HIDDEN, _PLAN_WIDTH = 782, len(MATERIALS) ** 2


class RecipeMatrix(nnx.Module):
    """Encodes the observer's plan as a matrix of products and ingredients. It has no weights."""

    def __call__(self, plans: Float[Array, "view 3 node 81"], nodes: Int[Array, "view 3"]) -> Array:
        rows = plans.sum(1)  # only the observer's plan is not zero
        parts = rows[..., one_hots.ROW_LOWER] + rows[..., one_hots.ROW_UPPER]
        return (rows[..., one_hots.ROW_MATERIAL].mT @ parts).reshape(len(rows), -1)


class PlanHead(nnx.Module):
    """The head of Bara et al., without their GELU and dropout on the logits.

    Those would cap how far a cell can be ruled out.
    """

    def __init__(self, config: Config, task: str, rngs: nnx.Rngs) -> None:
        options: dict[str, Any] = layer_options(config.precision, rngs) | {
            "kernel_init": nnx.initializers.xavier_uniform(),
            "bias_init": nnx.initializers.constant(0.01),
        }
        self.hidden = nnx.Linear(config.width + _PLAN_WIDTH, _HIDDEN, **options)
        self.output = nnx.Linear(_HIDDEN, len(answers_of(task)), **options)
        self.rate = config.dropout

    def __call__(self, x: Float[Array, "view place width"], dropout: Dropout) -> Array:
        x = jnp.roll(x, -_PLAN_WIDTH, -1)  # they put the plan last
        x = dropout(self.hidden(x), self.rate)
        x = dropout(nnx.gelu(x, approximate=False), self.rate)
        return self.output(x).astype(jnp.float32)


class AcquisitionModel(PaperModel):
    Settings = AcquisitionSettings

    def __init__(self, config: Config, text_width: int, rngs: nnx.Rngs) -> None:
        require_plan_tasks(config.model, config.task)
        super().__init__(config, text_width, rngs)
        self.plan_encoder: Any = RecipeMatrix()
        heads: dict[str, Any] = {task: PlanHead(config, task, rngs) for task in config.task}
        self.heads = nnx.Dict(heads)
