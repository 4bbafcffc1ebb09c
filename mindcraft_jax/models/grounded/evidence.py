"""Turns the memory at one question into features of each material, and of the game as a whole."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from mindcraft_jax.encoders.mentions import ROLES
from mindcraft_jax.game import one_hots
from mindcraft_jax.game.vocabulary import MATERIALS
from mindcraft_jax.models.grounded.memory import SIGHT_SECONDS, Memory

_DEEPEST = 6
_SECONDS_PER_RECIPE = 75


class PlanGraph(NamedTuple):
    """The observer's plan by material. All zero if there is none."""

    member: Float[Array, "21"]
    recipes: Float[Array, "product ingredient"]
    facts: Float[Array, "21 fact"]

    @classmethod
    def of(cls, plans: Float[Array, "3 node 81"], nodes: Array) -> "PlanGraph":
        rows = plans[jnp.argmax(nodes > 0)]
        material, tools = rows[:, one_hots.ROW_MATERIAL].T, rows[:, one_hots.ROW_TOOL]
        recipes = material @ (rows[:, one_hots.ROW_LOWER] + rows[:, one_hots.ROW_UPPER])
        member, goal = material.max(1), material[:, 0]
        mined = material @ rows[:, one_hots.ROW_MINE].sum(1)
        hidden = member * (1 - mined) * (recipes.sum(1) == 0)
        height, depth = hidden, jnp.zeros_like(hidden)
        for _ in range(_DEEPEST):
            height = jnp.maximum(hidden, ((recipes > 0) * (height + 1)).max(1))
            depth = ((recipes.T > 0) * (depth + 1)).max(1)
        any_hidden, goals_tool = member * hidden.max(), material @ tools @ tools[0]
        facts = [goal, mined, hidden, any_hidden, goals_tool, height / 3, depth / 3, height == 1]
        return cls(member, recipes, jnp.stack(facts, -1))


def material_evidence(memory: Memory, plan: PlanGraph, question: Array) -> dict[str, Float[Array, "21 _"]]:
    """Returns each material's features in named groups. Each feature runs from about 0 to 1."""

    def flat(values: Array) -> Array:
        return values.reshape(len(MATERIALS), -1)

    partner = question[one_hots.PARTNER_AUTHOR][::-1]
    by_partner = jnp.einsum("mser,s->mer", memory.said, partner)
    by_anyone = memory.said.sum(1)
    # Each speaker's share is a difference, so that weight decay pulls towards treating them alike.
    said = jnp.stack([jnp.tanh(by_anyone), (jnp.tanh(by_partner) - jnp.tanh(by_anyone - by_partner)) / 2], 2)
    named = jnp.tanh(by_anyone[:, 0])
    graph = recipe_graph(memory, plan)
    asked_now = jnp.stack([question[part] for part in one_hots.PARTNER_MATERIAL.values()], -1)
    full = jnp.minimum(jnp.array(SIGHT_SECONDS), 60) / 3
    return {
        "mentions": jnp.concatenate([flat(said[:, 0]), memory.topic], -1),
        "roles": flat(said[:, 1 : len(ROLES)]),
        "cues": flat(said[:, len(ROLES) :]),
        "neighbours": jnp.tanh(jnp.concatenate([graph @ named, graph.T @ named], -1)),
        "popups": jnp.column_stack([asked_now, jnp.tanh(memory.asked - asked_now.sum(-1))]),
        "plan": plan.facts,
        "sight": flat(jnp.tanh(memory.seen / full)),
    }


def progress_evidence(memory: Memory, graph: Array, second: Array) -> Float[Array, "21 feature"]:
    """Says where each material stands among the known recipes, and whether there was time to make it."""
    parts = graph.sum(1) / 2
    product, used = jnp.minimum(parts, 1), jnp.minimum(graph.sum(0), 1)
    work = product
    for _ in range(3):
        work = product + graph @ work / jnp.maximum(parts, 1)
    overdue = second / _SECONDS_PER_RECIPE - jnp.minimum(work, 5) - 0.5
    leaf, top, deep = used * (1 - product), product * (1 - used), jnp.minimum(used @ graph, 1)
    of_leaves = product * (1 - jnp.minimum(graph @ product, 1))
    unnamed = 1 - jnp.tanh(2 * memory.said[:, :, 0, -1].sum(1))
    place = jnp.stack([leaf, top, of_leaves, deep, unnamed], -1)
    late = jnp.tanh(2 * jnp.log((second + 30) / 200))
    due = [product * jnp.tanh(overdue), product * jnp.exp(-(overdue**2) / 2)]
    return jnp.column_stack([place, place * late, *due])


def recipe_graph(memory: Memory, plan: PlanGraph) -> Float[Array, "product ingredient"]:
    """Returns the plan's recipes, with those from the chat where it has none."""
    return jnp.minimum(jnp.where(plan.recipes.any(1, keepdims=True), plan.recipes, memory.recipes), 1)


def game_evidence(memory: Memory, plan: PlanGraph, second: Array) -> Float[Array, " feature"]:
    named = jnp.tanh(memory.said[:, :, 0].sum(1)).sum(0)
    clock = [jnp.log((second + 30) / 250), jnp.exp(-second / 100), plan.member.sum() / 8]
    return jnp.concatenate(
        [jnp.stack(clock), jnp.tanh(memory.lines.sum(0) / jnp.array([2, 6, 20])), jnp.tanh(named / 4)]
    )
