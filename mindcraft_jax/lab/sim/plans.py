"""Random recipes, by this project's generator or the authors', and who holds which tool."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from mindcraft_jax.errors import MindCraftError, suggest
from mindcraft_jax.game.types import PLAYERS, Plan, PlanNode
from mindcraft_jax.game.vocabulary import MATERIALS, MINES, TOOLS
from mindcraft_jax.lab.sim.randomness import StableRandom

GENERATORS = ("tree", "authors")
USUAL_COMPLEXITY = (2, 4)
_LOWEST_COMPLEXITY, _HIGHEST_COMPLEXITY = 2, 8
_MOST_MINED = _MOST_COMBINED = 5
_AUTHORS_MATERIALS = tuple(material for material in MATERIALS if material != "OBSIDIAN")

Recipes = list[tuple[int, int] | None]
"""For each node, its lower and upper ingredient, or None if it is mined."""


class Deal(NamedTuple):
    """What a game starts from. A plan does not say who holds which tool."""

    plan: Plan
    tools: tuple[tuple[str, ...], ...]
    """Player 1's, then player 2's."""

    def by_name(self) -> "Deal":
        """Sorts the deal's tools, and its materials after the goal, by name.

        A generator's order, in which the mines take their sites too, hints at hidden recipes and at which
        tools the partner has. The names are dealt at random, so their order tells nothing.
        """
        full, player1, player2 = (
            (nodes[0], *sorted(nodes[1:], key=lambda node: node.material))
            for nodes in (self.plan.full, self.plan.player1, self.plan.player2)
        )
        plan = replace(self.plan, full=full, player1=player1, player2=player2)
        return Deal(plan, tuple(tuple(sorted(tools)) for tools in self.tools))


def random_deal(
    seed: int | str,
    plans: str = "authors",
    complexity: tuple[int, int] | None = None,
    *,
    disparate_knowledge: bool = True,
    disparate_skills: bool = True,
    gaps: tuple[int, int] | None = None,
) -> Deal:
    """Returns a plan that two players can finish, and their tools.

    Args:
        seed: Fixes the result.
        plans: `authors` for the paper's plan generator, or `tree` for this project's.
        complexity: The fewest and most recipes besides the goal's, for the authors' generator.
        disparate_knowledge: Whether each player lacks some recipes.
        disparate_skills: Whether the players hold different tools.
        gaps: How many recipes player 1 and player 2 lack, for the authors' generator. It overrides
            `disparate_knowledge`, and changes nothing else about the deal.
    """
    check_generator(plans, complexity, gaps)
    if plans == "authors":
        return _authors_deal(
            StableRandom(seed), complexity or USUAL_COMPLEXITY, disparate_knowledge, disparate_skills, gaps
        )
    plan = random_plan(seed, disparate_knowledge=disparate_knowledge, disparate_skills=disparate_skills)
    return Deal(plan, tuple(tools_of(plan, player) for player in PLAYERS))


def check_generator(
    plans: str, complexity: tuple[int, int] | None, gaps: tuple[int, int] | None = None
) -> None:
    """Raises an error unless the generator `plans` exists, and takes this `complexity` and these `gaps`."""
    if plans not in GENERATORS:
        raise MindCraftError(
            f"Plans are 'tree' or 'authors', not {plans!r}. {suggest(str(plans), GENERATORS)}"
        )
    if (complexity, gaps) != (None, None) and plans != "authors":
        what = "a complexity" if gaps is None else "a choice of gaps"
        raise MindCraftError(f"Only the authors' plans have {what}. Ask for them with --plans authors.")
    match complexity:
        case None:
            pass
        case (int(low), int(high)) if _LOWEST_COMPLEXITY <= low <= high <= _HIGHEST_COMPLEXITY:
            pass
        case _:
            raise MindCraftError(
                f"The complexity is two whole numbers from {_LOWEST_COMPLEXITY} to {_HIGHEST_COMPLEXITY}, "
                f"the lower first, not {complexity!r}."
            )
    fewest = (complexity or USUAL_COMPLEXITY)[0]
    match gaps:
        case None:
            pass
        case (int(first), int(second)) if min(first, second) >= 0 and first + second <= fewest:
            pass
        case _:
            raise MindCraftError(
                f"The gaps are two whole numbers from 0 that add up to at most the lower complexity, "
                f"{fewest}, not {gaps!r}."
            )


def most_materials(plans: str, complexity: tuple[int, int] | None) -> int:
    """Returns the most materials that the generator `plans` can put in a plan at this `complexity`."""
    recipes = 1 + (complexity or USUAL_COMPLEXITY)[1] if plans == "authors" else _MOST_COMBINED
    return recipes + min(recipes + 1, len(MINES) if plans == "authors" else _MOST_MINED)


def random_plan(seed: int | str, *, disparate_knowledge: bool = True, disparate_skills: bool = True) -> Plan:
    """Returns a plan of 5 to 10 materials that takes 7, 9 or 11 minings and combinings.

    Args:
        seed: Fixes the result.
        disparate_knowledge: Whether each player lacks some recipes.
        disparate_skills: Whether the players hold different tools.
    """
    rng = StableRandom(seed)
    recipes, size = _recipe_tree(rng)
    materials, mines = rng.shuffled(MATERIALS), rng.shuffled(MINES)
    tools = _tools(rng, size, disparate_skills)
    full = tuple(
        PlanNode(materials[node], tools[node], (materials[recipes[node][0]], materials[recipes[node][1]]))
        if node < len(recipes)
        else PlanNode(materials[node], tools[node], mine=mines[node - len(recipes)])
        for node in range(size)
    )
    # Each recipe between the mines and the goal is kept from one player, and never from both.
    secrets = rng.shuffled(range(1, len(recipes))) if disparate_knowledge else []
    player1, player2 = (_hiding(full, hidden) for hidden in rng.shuffled([secrets[::2], secrets[1::2]]))
    return Plan(full, player1, player2, disparate_skills)


def tools_of(plan: Plan, player: int) -> tuple[str, ...]:
    """Returns the tools that `player` holds.

    In order of first use, a plan's tools belong to both players, to player 1 and to player 2.
    """
    tools = list(dict.fromkeys(node.tool for node in plan.full))
    return (tools[0], *tools[player::2])


def _recipe_tree(rng: StableRandom) -> tuple[list[tuple[int, int]], int]:
    """Draws the ingredients of each combined node, and the number of nodes. The mined nodes come last."""
    combined = rng.integer(3, _MOST_COMBINED)
    mined = range(combined, combined + rng.integer(2, min(combined + 1, _MOST_MINED)))
    while True:
        gaps = [(0, 0), (0, 1)]
        filled = {}
        for node in range(1, combined):
            filled[gaps.pop(rng.integer(0, len(gaps) - 1))] = node
            gaps += [(node, 0), (node, 1)]
        leaves = [*mined, *(rng.pick(mined) for _ in gaps[len(mined) :])]
        filled.update(zip(gaps, rng.shuffled(leaves), strict=True))
        recipes = [(filled[node, 0], filled[node, 1]) for node in range(combined)]
        # No block goes on its like, and no two recipes use the same two blocks.
        if len({frozenset(pair) for pair in recipes if pair[0] != pair[1]}) == combined:
            return recipes, mined.stop


def _tools(rng: StableRandom, size: int, disparate: bool) -> list[str]:
    """Draws each node's tool. The goal takes the shared one, which real plan files list first."""
    shared, first, second = rng.shuffled(TOOLS)[:3]
    if not disparate:
        return [shared] * size
    others = [rng.pick((shared, first, second)) for _ in range(size - 3)]
    return [shared, *rng.shuffled([first, second, *others])]


def grow_recipes(rng: StableRandom, complexity: int) -> Recipes:
    """Grows recipes by the authors' rule, which splices in one more recipe, `complexity` times."""
    recipes: Recipes = [(1, 2), None, None]
    for _ in range(complexity):
        product, pair = rng.pick([(node, pair) for node, pair in enumerate(recipes) if pair])
        side, new = rng.integer(0, 1), len(recipes)
        # Whatever needs the product would make a cycle. The goal needs everything.
        eligible = [node for node in range(new) if node != pair[side] and not _needs(recipes, node, product)]
        second = rng.pick([*eligible, new + 1])
        recipes[product] = (new, pair[1]) if side == 0 else (pair[0], new)
        recipes.append((pair[side], second))
        if second > new:
            recipes.append(None)
    return recipes


def _needs(recipes: Recipes, node: int, ingredient: int) -> bool:
    return node == ingredient or any(_needs(recipes, part, ingredient) for part in recipes[node] or ())


def _authors_deal(
    rng: StableRandom,
    bounds: tuple[int, int],
    disparate_knowledge: bool,
    disparate_skills: bool,
    gaps: tuple[int, int] | None,
) -> Deal:
    complexity = rng.integer(*bounds)
    tool_count = min(complexity, 3) if disparate_skills else 1
    while True:
        recipes = grow_recipes(rng, complexity)
        tool_of = [rng.integer(0, tool_count - 1) for _ in recipes]
        pairs = {frozenset(pair) for pair in recipes if pair}
        # The authors' generator lets through plans that their game cannot set up or finish.
        if (
            len(pairs) == complexity + 1
            and recipes.count(None) <= len(MINES)
            and len(set(tool_of)) == tool_count
        ):
            break
    materials, tools = rng.shuffled(_AUTHORS_MATERIALS), rng.shuffled(TOOLS)[:tool_count]
    mines = iter(rng.shuffled(MINES))
    full = tuple(
        PlanNode(materials[node], tools[tool_of[node]], (materials[pair[0]], materials[pair[1]]))
        if pair
        else PlanNode(materials[node], tools[tool_of[node]], mine=next(mines))
        for node, pair in enumerate(recipes)
    )
    secrets = rng.shuffled(node for node, pair in enumerate(recipes) if node and pair)
    first, second = gaps or (complexity // 2 if disparate_knowledge else 0,) * 2
    plan = Plan(
        full, _hiding(full, secrets[:first]), _hiding(full, secrets[first : first + second]), disparate_skills
    )
    holders = [(1,), (2,), rng.pick([(1,), (2,), PLAYERS])] if disparate_skills else [PLAYERS]
    held = list(zip(tools, holders, strict=False))
    return Deal(plan, tuple(tuple(tool for tool, seats in held if player in seats) for player in PLAYERS))


def _hiding(full: tuple[PlanNode, ...], hidden: Collection[int]) -> tuple[PlanNode, ...]:
    return tuple(
        replace(node, ingredients=None) if index in hidden else node for index, node in enumerate(full)
    )
