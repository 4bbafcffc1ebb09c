"""Random recipes of the paper's size, and who holds which tool."""

from dataclasses import replace

from mindcraft_jax.game.types import Plan, PlanNode
from mindcraft_jax.game.vocabulary import MATERIALS, MINES, TOOLS
from mindcraft_jax.sim.chance import Chance

_MOST_MINED = 5


def random_plan(seed: int | str, *, disparate_knowledge: bool = True, disparate_skills: bool = True) -> Plan:
    """A plan of 5 to 10 materials that takes 7, 9 or 11 minings and combinings."""
    chance = Chance(seed)
    recipes, size = _recipe_tree(chance)
    materials, mines = chance.shuffled(MATERIALS), chance.shuffled(MINES)
    tools = _tools(chance, size, disparate_skills)
    full = tuple(
        PlanNode(materials[node], tools[node], (materials[recipes[node][0]], materials[recipes[node][1]]))
        if node < len(recipes)
        else PlanNode(materials[node], tools[node], mine=mines[node - len(recipes)])
        for node in range(size)
    )
    # Each recipe between the mines and the goal is kept from one player, and never from both.
    secrets = chance.shuffled(range(1, len(recipes))) if disparate_knowledge else []
    player1, player2 = (
        tuple(replace(node, ingredients=None) if index in hidden else node for index, node in enumerate(full))
        for hidden in chance.shuffled([secrets[::2], secrets[1::2]])
    )
    return Plan(full, player1, player2, disparate_skills)


def tools_of(plan: Plan, player: int) -> tuple[str, ...]:
    """In order of first use, the plan's tools are both players', player 1's and player 2's."""
    tools = list(dict.fromkeys(node.tool for node in plan.full))
    return (tools[0], *tools[player::2])


def _recipe_tree(chance: Chance) -> tuple[list[tuple[int, int]], int]:
    """The ingredients of each combined node, and the number of nodes. The mined nodes come last."""
    combined = chance.integer(3, 5)
    mined = range(combined, combined + chance.integer(2, min(combined + 1, _MOST_MINED)))
    while True:
        gaps = [(0, 0), (0, 1)]
        filled = {}
        for node in range(1, combined):
            filled[gaps.pop(chance.integer(0, len(gaps) - 1))] = node
            gaps += [(node, 0), (node, 1)]
        leaves = [*mined, *(chance.pick(mined) for _ in gaps[len(mined) :])]
        filled.update(zip(gaps, chance.shuffled(leaves), strict=True))
        recipes = [(filled[node, 0], filled[node, 1]) for node in range(combined)]
        # No block goes on its like, and no two recipes use the same two blocks.
        if len({frozenset(pair) for pair in recipes if pair[0] != pair[1]}) == combined:
            return recipes, mined.stop


def _tools(chance: Chance, size: int, disparate: bool) -> list[str]:
    """The goal takes the shared tool, so that a plan file lists that tool first, as the real ones do."""
    shared, first, second = chance.shuffled(TOOLS)[:3]
    if not disparate:
        return [shared] * size
    others = [chance.pick((shared, first, second)) for _ in range(size - 3)]
    return [shared, *chance.shuffled([first, second, *others])]
