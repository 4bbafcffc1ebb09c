"""Where each material of a plan is drawn."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mindcraft_jax.game.types import PLAYERS, Plan, PlanNode

Place = tuple[int, float]
"""Steps from the goal, and row."""


def lay_out(plan: Plan) -> dict[str, Any]:
    """Lays out both players' plans. A material has the same place in both, so that gaps stand out."""
    recipes: dict[str, Sequence[str]] = {}
    for node in (*plan.full, *plan.player1, *plan.player2):
        recipes[node.material] = recipes.get(node.material) or node.ingredients or ()
    places = _places(recipes)
    return {
        "columns": 1 + max(depth for depth, _ in places.values()),
        "rows": 1 + max(row for _, row in places.values()),
        "goal": plan.full[0].material,
        "players": [[_node(node, places) for node in plan.of(player)] for player in PLAYERS],
    }


def _node(node: PlanNode, places: Mapping[str, Place]) -> dict[str, Any]:
    depth, row = places[node.material]
    return vars(node) | {"depth": depth, "row": row}


def _places(recipes: Mapping[str, Sequence[str]]) -> dict[str, Place]:
    order = list(_products_first(recipes))
    depths = dict.fromkeys(order, 0)
    products = defaultdict(list)
    for material in order:
        # An ingredient that comes earlier closes a cycle, and does not move.
        for ingredient in recipes[material]:
            if ingredient in order[order.index(material) + 1 :]:
                depths[ingredient] = max(depths[ingredient], depths[material] + 1)
                products[ingredient].append(material)
    columns = [[name for name in order if depths[name] == depth] for depth in range(max(depths.values()) + 1)]
    tallest = max(map(len, columns))
    rows: dict[str, float] = {}
    for column in columns:
        column.sort(key=lambda name: sum(rows[one] for one in products[name]) / max(len(products[name]), 1))
        rows |= {name: at + (tallest - len(column)) / 2 for at, name in enumerate(column)}
    return {name: (depths[name], rows[name]) for name in order}


def _products_first(recipes: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Orders materials depth first from the goal. Unlike `graphlib`, it accepts a plan's cycles."""
    seen, finished = set(), []

    def visit(material: str) -> None:
        if material in recipes and material not in seen:
            seen.add(material)
            for ingredient in recipes[material]:
                visit(ingredient)
            finished.append(material)

    for material in recipes:
        visit(material)
    return reversed(finished)
