"""The paper's one-hot encodings of a question and of a plan."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float32

from mindcraft_jax.game.types import PLAYERS, PlanNode, Report
from mindcraft_jax.game.vocabulary import KINDS, MATERIALS, MINES, TOOLS, WORDINGS

QUESTION_WIDTH = 100
PLAN_ROW_WIDTH = 81

# Where the parts of the partner's report lie in a question vector.
PARTNER_AUTHOR = slice(2, 4)
PARTNER_WORDING = {"status": slice(52, 54), "knowledge": slice(75, 77), "task": slice(98, 100)}
PARTNER_MATERIAL = {"status": slice(54, 75), "knowledge": slice(77, 98)}
# And the parts of a plan row.
ROW_MATERIAL, ROW_LOWER, ROW_UPPER = slice(0, 21), slice(21, 42), slice(42, 63)
ROW_MINE, ROW_TOOL = slice(63, 69), slice(69, 81)


def question_vector(own: Report, partner: Report) -> Float32[np.ndarray, "100"]:
    """Encodes who was asked, in which wording and about what. It never includes an answer."""
    values = _one_hot(own.player, PLAYERS) + _one_hot(partner.player, PLAYERS)
    for report in (own, partner):
        for kind in KINDS:
            belief = report.belief(kind)
            values += _one_hot(belief.about, WORDINGS)
            if kind != "task":
                values += _one_hot(belief.material, MATERIALS)
    return np.array(values, np.float32)


def plan_rows(nodes: Sequence[PlanNode]) -> Float32[np.ndarray, "node 81"]:
    """Encodes each node's material, lower and upper ingredient, mine and tool. Unknown parts are zeros."""
    rows = []
    for node in nodes:
        lower, upper = node.ingredients or (None, None)
        materials = [hot for name in (node.material, lower, upper) for hot in _one_hot(name, MATERIALS)]
        rows.append(materials + _one_hot(node.mine, MINES) + _one_hot(node.tool, TOOLS))
    return np.array(rows, np.float32).reshape(-1, PLAN_ROW_WIDTH)


def _one_hot(value: object, choices: Sequence[object]) -> list[bool]:
    return [value == choice for choice in choices]
