"""The plan acquisition model of Bara et al. (2023): the paper's steps and core, with another head."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from mindcraft_jax.config.config import Config
from mindcraft_jax.config.parts import AcquisitionSettings
from mindcraft_jax.data.batch import Batch
from mindcraft_jax.game import one_hots
from mindcraft_jax.game.vocabulary import MATERIALS
from mindcraft_jax.models.dropout import dropout
from mindcraft_jax.models.interfaces import Logits
from mindcraft_jax.models.layers import layer_options
from mindcraft_jax.models.paper import PaperModel
from mindcraft_jax.tasks.missing import require_plan_tasks
from mindcraft_jax.tasks.registry import answers_of

_HIDDEN = 782


class PlanHead(nnx.Module):
    """Theirs also has a GELU and dropout on the logits, which cap how far a cell can be ruled out."""

    def __init__(self, config: Config, task: str, rngs: nnx.Rngs) -> None:
        options: dict[str, Any] = layer_options(config.precision, rngs) | {
            "kernel_init": nnx.initializers.xavier_uniform(),
            "bias_init": nnx.initializers.constant(0.01),
        }
        self.hidden = nnx.Linear(config.width + len(MATERIALS) ** 2, _HIDDEN, **options)
        self.output = nnx.Linear(_HIDDEN, len(answers_of(task)), **options)
        self.rate, self.stream = config.dropout, 2 * config.task.index(task)

    def __call__(
        self, x: Float[Array, "view place width"], keys: PRNGKeyArray | None
    ) -> Float[Array, "view place answer"]:
        x = dropout(self.hidden(x), self.rate, keys, self.stream)
        x = dropout(nnx.gelu(x, approximate=False), self.rate, keys, self.stream + 1)
        return self.output(x).astype(jnp.float32)


class AcquisitionModel(PaperModel):
    Settings = AcquisitionSettings

    def __init__(self, config: Config, text_width: int, rngs: nnx.Rngs) -> None:
        require_plan_tasks(config.model, config.task)
        super().__init__(config, text_width, rngs)
        del self.plan_encoder
        heads: dict[str, Any] = {task: PlanHead(config, task, rngs) for task in config.task}
        self.heads = nnx.Dict(heads)

    def _answer(self, batch: Batch, outputs: Mapping[str, Array], keys: PRNGKeyArray | None) -> Logits:
        rows, states = batch.plan.sum(1), outputs["tenth"]  # only the observer's plan is not zero
        parts = rows[..., one_hots.ROW_LOWER] + rows[..., one_hots.ROW_UPPER]
        plan = (rows[..., one_hots.ROW_MATERIAL].mT @ parts).reshape(len(rows), 1, -1)
        inputs = jnp.concatenate([states, plan.repeat(states.shape[1], 1)], -1)
        return {task: head(inputs, keys) for task, head in self.heads.items()}
