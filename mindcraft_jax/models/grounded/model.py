"""Answers by looking at the material asked about, or by choosing among materials."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from mindcraft_jax.config.config import Config
from mindcraft_jax.config.parts import GroundedSettings
from mindcraft_jax.data.batch import Batch
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game import one_hots
from mindcraft_jax.models.dropout import Dropout
from mindcraft_jax.models.grounded.evidence import (
    PlanGraph,
    game_evidence,
    material_evidence,
    progress_evidence,
    recipe_graph,
)
from mindcraft_jax.models.grounded.hearing import count_events
from mindcraft_jax.models.grounded.memory import Memory, recall
from mindcraft_jax.models.grounded.sight import ColourDetector
from mindcraft_jax.models.interfaces import Logits, Model
from mindcraft_jax.models.layers import Compute, arithmetic, linear
from mindcraft_jax.tasks.beliefs import TASKS, BeliefTask

_OUTSIDE_THE_PLAN = -8.0
# Under weight decay, this makes the hidden layer dearer than the linear path, which overfits less.
_HIDDEN_SCALE = 0.5


class WordedLinear(nnx.Module):
    """A map shared by both wordings, plus a smaller difference between them. It starts at zero."""

    def __init__(self, inputs: int, outputs: int) -> None:
        self.shared = nnx.Param(jnp.zeros((inputs + 1, outputs)))
        self.difference = nnx.Param(jnp.zeros((inputs + 1, outputs)))

    def __call__(
        self, inputs: Float[Array, "... input"], is_self: Float[Array, "..."]
    ) -> Float[Array, "... output"]:
        # A large constant, so that weight decay holds the bias back less than the weights.
        inputs = jnp.concatenate([inputs, jnp.full_like(inputs[..., :1], 3)], -1)
        return inputs @ self.shared[...] + (is_self[..., None] - 0.5) * (inputs @ self.difference[...])


class Readout(nnx.Module):
    def __init__(self, task: BeliefTask, material_width: int, game_width: int) -> None:
        self.kind = task.kind
        chooses = task.kind == "task" and task.subject != "agree"
        self.choose = WordedLinear(material_width, 1) if chooses else None
        self.classify = (
            WordedLinear(game_width, 1)
            if chooses
            else WordedLinear(material_width + game_width, len(task.answers))
        )

    def __call__(self, materials: Array, game: Array, question: Array, possible: Array) -> Array:
        is_self = question[..., one_hots.PARTNER_WORDING[self.kind]][..., 1]
        if self.choose is not None:
            scores = self.choose(materials, is_self[..., None])[..., 0] + _OUTSIDE_THE_PLAN * ~possible
            return jnp.concatenate([self.classify(game, is_self), scores], -1)
        if self.kind == "task":
            looked_at = materials.max(-2)
        else:
            looked_at = jnp.einsum(
                "vqm,vqmf->vqf", question[..., one_hots.PARTNER_MATERIAL[self.kind]], materials
            )
        return self.classify(jnp.concatenate([looked_at, game], -1), is_self)


class GroundedModel(Model):
    Settings = GroundedSettings

    def __init__(self, config: Config, text_width: int, rngs: nnx.Rngs) -> None:
        self.events, self.has_moves = count_events(config), config.moves != "none"
        if others := [task for task in config.task if task not in TASKS]:
            raise MindCraftError(
                f"The grounded model has the paper's tasks and inputs only. For {others[0]}, use the "
                "standard model or one of your own."
            )
        self.rate = config.dropout
        self.detector = ColourDetector(Compute.of(config).kernels) if config.uses_video else None
        plan = PlanGraph.of(jnp.zeros((3, 1, one_hots.PLAN_ROW_WIDTH)), jnp.zeros(3))
        material, game, _ = jax.eval_shape(
            self.describe, self.start(0), plan, jnp.zeros(one_hots.QUESTION_WIDTH), 0
        )
        material_width, game_width = material.shape[-1], game.shape[-1]
        self.embed = linear(material_width + game_width, config.width, "float32", rngs)
        self.pass_messages = linear(3 * config.width, config.width, "float32", rngs)
        self.readouts = nnx.Dict(
            {task: Readout(TASKS[task], material_width + config.width, game_width) for task in config.task}
        )

    def __call__(self, batch: Batch, keys: PRNGKeyArray | None = None) -> Logits:
        with arithmetic("float32"):
            return self._answer(self._recall(self.start(0), batch), batch, batch.question_step, keys)

    def start(self, capacity: int) -> Memory:
        return Memory.empty(self.events)

    def step(self, state: Memory, batch: Batch, second: Array) -> tuple[Memory, Logits]:
        memory = self._recall(state, batch)
        logits = self._answer(memory, batch, batch.question_step + second, None)
        return jax.tree.map(lambda leaf: leaf[0, 0], memory), logits

    def describe(
        self, memory: Memory, plan: PlanGraph, question: Array, second: Array
    ) -> tuple[Array, Array, Array]:
        """Returns each material's features, the game's features and the known recipes, at one question."""
        evidence, graph = list(material_evidence(memory, plan, question).values()), recipe_graph(memory, plan)
        if self.has_moves:
            evidence.append(progress_evidence(memory, graph, second))
        return jnp.concatenate(evidence, -1), game_evidence(memory, plan, second), graph

    def _recall(self, before: Memory, batch: Batch) -> Memory:
        sight = None
        if self.detector is not None and batch.frames is not None:
            sight = self.detector(batch.frames, batch.step_mask)
        return jax.vmap(recall, (None, 0, 0))(before, batch, sight)

    def _answer(self, memory: Memory, batch: Batch, seconds: Array, keys: PRNGKeyArray | None) -> Logits:
        plans = jax.vmap(PlanGraph.of)(batch.plan, batch.plan_nodes)
        materials, game, graph = jax.vmap(jax.vmap(self.describe, (0, None, 0, 0)))(
            memory, plans, batch.question, seconds
        )
        context = jnp.broadcast_to(game[:, :, None], (*materials.shape[:-1], game.shape[-1]))
        hidden = jax.nn.relu(self.embed(jnp.concatenate([materials, context], -1)))
        # One round of messages, from a material's ingredients and from what it is an ingredient of.
        messages = jnp.concatenate([hidden, graph @ hidden / 2, graph.mT @ hidden / 2], -1)
        hidden = Dropout(keys)(hidden + jax.nn.relu(self.pass_messages(messages)), self.rate)
        materials = jnp.concatenate([materials, _HIDDEN_SCALE * hidden], -1)
        possible = (plans.member > 0) | ~plans.member.any(-1, keepdims=True)
        return {
            task: readout(materials, game, batch.question, possible[:, None])
            for task, readout in self.readouts.items()
        }
