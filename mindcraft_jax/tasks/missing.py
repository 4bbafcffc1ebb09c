"""Plan acquisition (Bara et al. 2023): which recipes does the observer lack, and which does the partner?

The answers are what was hidden at the start, however much has been said since.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.game.chat_rules import find_cues, find_roles, stated_recipes
from mindcraft_jax.game.types import Plan, PlanNode, partner_of
from mindcraft_jax.game.views import View
from mindcraft_jax.game.vocabulary import MATERIALS
from mindcraft_jax.tasks.task import STAGES, Case, Guesses, Ratios, Task

if TYPE_CHECKING:
    from jaxtyping import Array

Recipes = Mapping[str, Sequence[str] | None]
"""The observer's plan, goal first: a material's ingredients, none if it is mined, or None if hidden."""
Context = Mapping[str, Any]
"""`plan`, the game's `seconds`, and what the chat rules have `heard` so far."""

_LIKELY_ENOUGH = 1 / 3
"""If one of two recipes is missing, naming both scores 2/3. That beats a guess that is less sure."""


def recipes_of(plan: Sequence[PlanNode]) -> Recipes:
    return {node.material: None if node.hidden else list(node.ingredients or ()) for node in plan}


def cell(product: str, ingredient: str) -> str:
    return f"{product}<{ingredient}"


class _MissingTask(Task):
    at, metric = "tenth", "f1"

    def missing(self, plan: Plan, observer: int) -> set[str]:
        raise NotImplementedError

    def heard(self, view: View) -> list[Any]:
        """Returns what the chat rules take from each line for this task, if anything."""
        raise NotImplementedError

    def cases(self, view: View) -> list[Case]:
        game, plan = view.game, recipes_of(view.plan)
        if game.plan is None:
            return []
        answer = self.checked_answer(self.missing(game.plan, view.observer))
        heard = [
            (line.second, fact) for line, fact in zip(view.utterances, self.heard(view), strict=True) if fact
        ]
        return [
            Case(
                *(game.name, view.observer, step, self.name, stage, None, answer, None, game.simulated),
                context={
                    "plan": plan,
                    "seconds": view.steps,
                    "heard": [fact for second, fact in heard if second <= step],
                },
            )
            for stage, step in zip(STAGES, self.steps(view), strict=True)
        ]

    def steps(self, view: View) -> list[int]:
        return super().steps(view) if view.game.plan else []

    def encode(self, answer: Sequence[str]) -> np.ndarray:
        return np.isin(self.answers, answer)

    def tally(self, right: Sequence[str], predicted: Sequence[str]) -> tuple[float, int]:
        sizes = len(right) + len(predicted)
        return 2 * len({*right} & {*predicted}) / sizes if sizes else 1.0, 1

    def score(self, total: np.ndarray) -> float:
        return float(total[0] / total[1])

    def ratios(self, case: Case, predicted: Sequence[str]) -> Ratios:
        right = case.answer or ()
        if case.about != STAGES[-1]:
            return {}
        return {
            "f1_where_missing": (self.tally(right, predicted)[0] if right else 0, bool(right)),
            "iou": (_iou(right, predicted), 1),
            "pooled_f1": (2 * len({*right} & {*predicted}), len(right) + len(predicted)),
        }


class OwnMissing(_MissingTask):
    """An answer is a set of cells, `PRODUCT<INGREDIENT`. Each product's probabilities add up to 1."""

    name = "own_missing"
    answers = tuple(cell(product, ingredient) for product in MATERIALS for ingredient in MATERIALS)
    target_shape = (len(answers),)

    @property
    def title(self) -> str:
        return "Own missing recipes"

    def missing(self, plan: Plan, observer: int) -> set[str]:
        return {
            cell(node.material, part) for node in _lacked(plan, observer) for part in node.ingredients or ()
        }

    def heard(self, view: View) -> list[Any]:
        return [recipe and list(recipe) for recipe in stated_recipes(line.text for line in view.utterances)]

    def possible(self, context: Context) -> list[str]:
        plan = context["plan"]
        return [cell(product, part) for product in _hidden(plan) for part in _candidates(plan, product)]

    def loss(self, logits: Array, targets: Array) -> Array:
        import optax

        rows = _rows(targets.clip(0))
        return optax.softmax_cross_entropy(_rows(logits), rows).sum(-1) / rows.sum((-2, -1)).clip(1)

    def probabilities(self, logits: Array) -> Array:
        import jax

        return jax.nn.softmax(_rows(logits)).reshape(logits.shape)

    def decode(self, probabilities: Mapping[str, Any], context: Context) -> set[str]:
        """Picks the two likeliest ingredients of each hidden recipe."""
        plan, chosen = context["plan"], set()
        for product in _hidden(plan):
            cells = [cell(product, part) for part in _candidates(plan, product)]
            chosen.update(sorted(cells, key=probabilities.__getitem__)[-2:])
        return chosen

    def baselines(self, training: Sequence[Case], scored: Sequence[Case]) -> Mapping[str, Guesses | None]:
        seen: Counter[tuple] = Counter()
        right: Counter[tuple] = Counter()
        for case in training:
            for name, shape in _shapes(case.context["plan"]).items():
                seen[shape] += 1
                right[shape] += name in (case.answer or ())

        def unused_first(context: Context) -> dict[str, Any]:
            return {name: (fits, -uses) for name, (fits, uses, *_) in _shapes(context["plan"]).items()}

        def prior(context: Context) -> dict[str, Any]:
            return {
                name: right[shape] / (seen[shape] + 1) for name, shape in _shapes(context["plan"]).items()
            }

        def last_heard(context: Context) -> dict[str, Any]:
            recipes = {product: parts for product, *parts in context["heard"]}
            told = {cell(product, part) for product, parts in recipes.items() for part in parts}
            return {name: (name in told, rank) for name, rank in unused_first(context).items()}

        def guesses(rank: Any) -> list[Any]:
            return [self.decode(rank(case.context), case.context) for case in scored]

        return {
            "nothing": [()] * len(scored),
            "unused_first": guesses(unused_first),
            "plan_prior": guesses(prior) if training else None,
            "chat_rules": guesses(last_heard),
        }


class PartnerMissing(_MissingTask):
    """An answer is a set of products, chosen among the recipes that the observer knows."""

    name, answers, target_shape = "partner_missing", MATERIALS, (len(MATERIALS),)

    @property
    def title(self) -> str:
        return "Partner's missing recipes"

    def missing(self, plan: Plan, observer: int) -> set[str]:
        return {node.material for node in _lacked(plan, partner_of(observer))}

    def heard(self, view: View) -> list[Any]:
        return [
            line.player != view.observer
            and "asks_how" in find_cues(line.text)
            and list(find_roles(line.text))
            for line in view.utterances
        ]

    def possible(self, context: Context) -> list[str]:
        return [product for product, parts in list(context["plan"].items())[1:] if parts]

    def loss(self, logits: Array, targets: Array) -> Array:
        import optax

        return optax.sigmoid_binary_cross_entropy(logits, targets.clip(0)).sum(-1)

    def probabilities(self, logits: Array) -> Array:
        import jax

        return jax.nn.sigmoid(logits)

    def decode(self, probabilities: Mapping[str, float], context: Context) -> set[str]:
        return {product for product in self.possible(context) if probabilities[product] > _LIKELY_ENOUGH}

    def ratios(self, case: Case, predicted: Sequence[str]) -> Ratios:
        right, known, seconds = case.answer or (), self.possible(case.context), case.context["seconds"]
        agreed = sum((product in right) == (product in predicted) for product in known)
        # The authors pool a prediction every ten seconds, so that a game counts by its length.
        weight = seconds * (len(case.context["plan"]) // 2)
        return {
            **super().ratios(case, predicted),
            "incremental_accuracy": (seconds * agreed, seconds * len(known)),
            "incremental_weighted_iou": (weight * _iou(right, predicted), weight),
        }

    def baselines(self, training: Sequence[Case], scored: Sequence[Case]) -> Mapping[str, Guesses | None]:
        known = [tuple(self.possible(case.context)) for case in scored]
        if_gap = [
            all_ if _hidden(case.context["plan"]) else () for case, all_ in zip(scored, known, strict=True)
        ]
        asked = [
            tuple(product for product in all_ if any(product in line for line in case.context["heard"]))
            or all_
            for case, all_ in zip(scored, if_gap, strict=True)
        ]
        return {
            "nothing": [()] * len(scored),
            "all_known": known,
            "all_known_if_gap": if_gap,
            "chat_rules": asked,
        }


def require_plan_tasks(model: str, tasks: Sequence[str]) -> None:
    if others := [task for task in tasks if task not in (OwnMissing.name, PartnerMissing.name)]:
        raise MindCraftError(f"model={model} has the tasks own_missing and partner_missing, not {others[0]}.")


def _lacked(plan: Plan, player: int) -> list[PlanNode]:
    hidden = {node.material for node in plan.of(player) if node.hidden}
    return [node for node in plan.full if node.material in hidden and node.ingredients]


def _hidden(plan: Recipes) -> list[str]:
    return [material for material, parts in plan.items() if parts is None]


def _candidates(plan: Recipes, product: str) -> list[str]:
    """Lists the candidates by name, since a plan's own order reveals how it was generated."""
    return sorted(material for material in list(plan)[1:] if material != product)


def _shapes(plan: Recipes) -> dict[str, tuple]:
    """Describes each possible cell from the plan alone. The first features are no cycle and known uses."""
    uses = Counter(part for parts in plan.values() for part in parts or ())
    hidden = _hidden(plan)
    unused = sum(not uses[material] for material in list(plan)[1:])
    needs = {material: _needs(plan, material) for material in plan}
    return {
        cell(product, part): (
            *(product not in needs[part], min(uses[part], 2), plan[part] == [], plan[part] is None),
            *(len(hidden), unused, bool(uses[product])),
        )
        for product in hidden
        for part in _candidates(plan, product)
    }


def _needs(plan: Recipes, material: str) -> set[str]:
    """Returns everything that goes into a material, as far as the plan shows."""
    needed = {material}
    for _ in plan:
        needed |= {part for one in needed for part in plan.get(one) or ()}
    return needed


def _iou(right: Sequence[str], predicted: Sequence[str]) -> float:
    either = {*right, *predicted}
    return len({*right} & {*predicted}) / len(either) if either else 1.0


def _rows(cells: Array) -> Array:
    return cells.reshape(*cells.shape[:-1], len(MATERIALS), len(MATERIALS))
