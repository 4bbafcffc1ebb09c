"""Finds missing recipes on the graph of the observer's plan, with the same weights for every material."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from mindcraft_jax.config.config import Config
from mindcraft_jax.config.parts import GraphSettings
from mindcraft_jax.data.batch import Batch
from mindcraft_jax.encoders.beliefs import COLUMNS, Beliefs
from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.one_hots import PARTNER_MATERIAL, PARTNER_WORDING
from mindcraft_jax.game.vocabulary import MATERIALS
from mindcraft_jax.models.dropout import Dropout
from mindcraft_jax.models.grounded.evidence import PlanGraph
from mindcraft_jax.models.grounded.hearing import count_events, listen
from mindcraft_jax.models.interfaces import Logits, Model
from mindcraft_jax.models.layers import arithmetic, linear
from mindcraft_jax.tasks.missing import OwnMissing, PartnerMissing, require_plan_tasks

_COUNT = len(MATERIALS)
_RULED_OUT = -20.0
_NODE_FACTS, _EDGE_FACTS, _MESSAGES, _BELIEF_FACTS = 14, 8, 3, 14


class Said(NamedTuple):
    """Sums over the chat so far. The speakers are the partner and then the observer."""

    events: Float[Array, "*place 21 speaker event"]
    edges: Float[Array, "*place 21 21 kind"]
    """How often each speaker gave a recipe with this cell, and the two were ingredients of one."""
    topic: Float[Array, "21 2"]


class GraphModel(Model):
    Settings = GraphSettings

    def __init__(self, config: Config, text_width: int, rngs: nnx.Rngs) -> None:
        require_plan_tasks(config.model, config.task)
        if config.uses_video or not config.plan:
            raise MindCraftError("The graph model needs plan=true, and sees no video: use inputs=D or none.")
        self.tasks, self.rate, self.events = config.task, config.dropout, count_events(config)

        def layer(inputs: int, outputs: int = config.width) -> nnx.Linear:
            return linear(inputs, outputs, "float32", rngs)

        width = config.width
        self.node = layer(_NODE_FACTS + 2 * self.events + _BELIEF_FACTS * (Beliefs.name in config.features))
        self.ends, self.edge, self.messages = layer(width, 2 * width), layer(_EDGE_FACTS), layer(_MESSAGES)
        self.first_guess, self.second_guess = layer(width, 1), layer(width, 1)
        self.compare, self.lacked = layer(2 * width), layer(width, 1)

    def __call__(self, batch: Batch, keys: PRNGKeyArray | None = None) -> Logits:
        with arithmetic("float32"):
            return self._answer(self._hear(self.start(0), batch), batch, keys)

    def start(self, capacity: int) -> Said:
        return Said(*map(jnp.zeros, ((_COUNT, 2, self.events), (_COUNT, _COUNT, 3), (_COUNT, 2))))

    def step(self, state: Said, batch: Batch, second: Array) -> tuple[Said, Logits]:
        said = self._hear(state, batch)
        return Said(said.events[0, -1], said.edges[0, -1], said.topic[0]), self._answer(said, batch, None)

    def _hear(self, before: Said, batch: Batch) -> Said:
        return jax.vmap(_add_chat, (None, 0, 0))(before, batch, batch.steps_of(self.tasks[0]))

    def _answer(self, said: Said, batch: Batch, keys: PRNGKeyArray | None) -> Logits:
        plans = jax.vmap(PlanGraph.of)(batch.plan, batch.plan_nodes)
        limits = jax.tree.map(lambda leaf: leaf[:, None], jax.vmap(Limits.of)(plans))
        heard = jnp.tanh(said.events).reshape(*said.events.shape[:3], -1)
        inputs = [limits.facts.repeat(heard.shape[1], 1), heard]
        if Beliefs.name in batch.step_features:
            inputs.append(jnp.tanh(jax.vmap(_belief_features)(batch, batch.steps_of(self.tasks[0]))))
        nodes = Dropout(keys)(jax.nn.relu(self.node(jnp.concatenate(inputs, -1))), self.rate)
        answer = {OwnMissing.name: self._own_missing, PartnerMissing.name: self._partner_missing}
        return {task: answer[task](nodes, jnp.tanh(said.edges), limits) for task in self.tasks}

    def _own_missing(self, nodes: Array, heard: Array, limits: "Limits") -> Float[Array, "view place 441"]:
        """Scores each cell of the recipe matrix alone, and then again given the other cells' scores."""
        known, together = jnp.broadcast_to(limits.recipes, heard.shape[:-1]), heard[..., 2]
        # Two blocks that a known recipe joins say nothing of a hidden one.
        together *= known.mT @ known == 0
        paired = jnp.broadcast_to(together.max(-2, keepdims=True), together.shape)
        reverse = heard.swapaxes(-3, -2)[..., :2]
        others = jnp.stack([together, paired, known @ known.mT], -1)
        products, ingredients = jnp.split(self.ends(nodes), 2, -1)
        edges = self.edge(jnp.concatenate([heard, reverse, others], -1))
        edges += products[..., None, :] + ingredients[..., None, :, :]
        first = self.first_guess(jax.nn.relu(edges))[..., 0]
        likely = 2 * jax.nn.softmax(jnp.where(limits.allowed, first, _RULED_OUT)) * limits.hidden[..., None]
        messages = jnp.stack([likely.sum(-2, keepdims=True) - likely, likely.mT, likely @ together], -1)
        second = self.second_guess(jax.nn.relu(edges + self.messages(messages)))[..., 0]
        return jnp.where(limits.allowed, first + second, _RULED_OUT).reshape(*first.shape[:2], -1)

    def _partner_missing(self, nodes: Array, heard: Array, limits: "Limits") -> Float[Array, "view place 21"]:
        """Scores each known recipe against the others, since only a few are hidden from the partner."""
        known = limits.known[..., None]
        rivals = ((nodes * known).sum(-2, keepdims=True) - nodes) / (known.sum(-2, keepdims=True) - 1).clip(1)
        logits = self.lacked(jax.nn.relu(self.compare(jnp.concatenate([nodes, rivals], -1))))[..., 0]
        return jnp.where(limits.known, logits, _RULED_OUT)


class Limits(NamedTuple):
    """What the observer's plan alone says of the missing recipes."""

    recipes: Float[Array, "product ingredient"]
    allowed: Bool[Array, "product ingredient"]
    """An ingredient is in the plan, is not the goal, and does not itself need the product."""
    hidden: Float[Array, "21"]
    known: Bool[Array, "21"]
    """The recipes that the partner might lack."""
    facts: Float[Array, "21 fact"]

    @classmethod
    def of(cls, plan: PlanGraph) -> "Limits":
        goal, _, hidden = plan.facts.T[:3]
        part, needs = plan.member * (1 - goal), jnp.eye(_COUNT) + plan.recipes
        for _ in range(4):
            needs = jnp.minimum(needs @ needs, 1)
        known, uses = part * plan.recipes.any(1), plan.recipes.sum(0)
        unused = part * (uses == 0)  # so a hidden recipe must use it
        totals = [plan.member * count.sum() / 2 for count in (hidden, known, unused)]
        facts = jnp.column_stack([plan.facts, unused, uses / 2, goal @ needs, *totals])
        return cls(plan.recipes, (part > 0) & (needs.T == 0), hidden, known > 0, facts)


def _add_chat(before: Said, view: Batch, places: Int[Array, " place"]) -> Said:
    events, recipes, topics = listen(before.topic, view)
    so_far = (view.utterance_step <= places[:, None]) * view.utterance_mask.astype(jnp.float32)
    speakers = jnp.where(view.plan_nodes[1] > 0, view.speaker, view.speaker[:, ::-1])
    weights, parts = so_far[..., None] * speakers, events[..., 2]
    together = jnp.einsum("pu,ui,uj->pij", so_far, parts, parts) * (1 - jnp.eye(_COUNT))
    edges = jnp.concatenate([jnp.einsum("pus,uij->pijs", weights, recipes), together[..., None]], -1)
    return Said(
        before.events + jnp.einsum("pus,ume->pmse", weights, events), before.edges + edges, topics[-1]
    )


def _belief_features(view: Batch, places: Int[Array, " place"]) -> Float[Array, "place 21 14"]:
    """Sums the probabilities of the partner's answers over popups, for each material and wording."""
    chances, parts = view.step_features[Beliefs.name][view.question_step], []
    so_far = (view.question_step <= places[:, None]) * view.question_mask.astype(jnp.float32)
    for kind, columns in COLUMNS.items():
        if kind in PARTNER_MATERIAL:
            about = view.question[:, PARTNER_MATERIAL[kind], None] * chances[:, None, columns]
        else:  # the answer is itself a material
            about = chances[:, columns][:, 1:, None]
        summed = jnp.einsum("pq,qw,qma->pmwa", so_far, view.question[:, PARTNER_WORDING[kind]], about)
        parts.append(summed.reshape(len(places), _COUNT, -1))
    return jnp.concatenate(parts, -1)
