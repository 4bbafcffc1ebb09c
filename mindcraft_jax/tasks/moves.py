"""The task `move`: each line's dialogue move and its items (Bara et al. 2023)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import permutations, takewhile
from typing import TYPE_CHECKING, Any

from mindcraft_jax.game.chat_rules import find_roles
from mindcraft_jax.game.views import View
from mindcraft_jax.game.vocabulary import ITEMS, MATERIALS, MOVES, NO_ITEM, RECIPE_MOVE, SLOT_VALUES, SLOTS
from mindcraft_jax.tasks.choice import ChoiceTask
from mindcraft_jax.tasks.task import Answer, Case, Guesses, Ratios, Task

if TYPE_CHECKING:
    from jaxtyping import Array, Float

READER = 2
"""Both players see the same chat, so only this one's view has its lines to predict."""
_CANDIDATES = 3


def split_parts(
    values: Float[Array, "... 155"],
) -> tuple[Float[Array, "... 35"], Float[Array, "... slot 40"]]:
    """Logits or probabilities: the moves', and each slot's."""
    return values[..., : len(MOVES)], values[..., len(MOVES) :].reshape(*values.shape[:-1], SLOTS, -1)


def join_parts(moves: Float[Array, "... 35"], slots: Float[Array, "... slot 40"]) -> Float[Array, "... 155"]:
    import jax.numpy as jnp

    return jnp.concatenate([moves, slots.reshape(*moves.shape[:-1], -1)], -1)


class MoveTask(ChoiceTask):
    """An answer is the move and then its items. Weighted F1 is of the move alone."""

    name, at, target_shape = "move", "utterance", (1 + SLOTS,)
    answers = (*MOVES, *(f"{slot + 1}:{value}" for slot in range(SLOTS) for value in SLOT_VALUES))

    @property
    def title(self) -> str:
        return "Dialogue move"

    @property
    def choices(self) -> tuple[str, ...]:
        return MOVES

    def choice_in(self, answer: Any) -> str:
        return answer[0]

    def steps(self, view: View) -> list[int]:
        return super().steps(view) if view.observer == READER else []

    def cases(self, view: View) -> list[Case]:
        game = view.game
        return [
            Case(
                *(game.name, READER, line.second, self.name, "", None),
                *((line.move, *line.items) if line.move else None, None, game.simulated),
                context=line.text,
            )
            for line in (view.utterances if view.observer == READER else ())
        ]

    def checked_answer(self, answer: object) -> Answer | None:
        return Task.checked_answer(self, answer)

    def encode(self, answer: Any) -> list[int]:
        move, *items = answer
        return [MOVES.index(move), *map(SLOT_VALUES.index, [*items, *[NO_ITEM] * SLOTS][:SLOTS])]

    def loss(self, logits: Array, targets: Array) -> Array:
        import jax.numpy as jnp

        (moves, slots), move, items = split_parts(logits), targets[..., 0], targets[..., 1:]
        # Chat seldom says which ingredient goes on top, so both orders of a whole recipe count.
        whole = (move == MOVES.index(RECIPE_MOVE)) & (items[..., 2] > 0)
        swapped = jnp.where(whole[..., None], items[..., [0, 2, 1]], items)
        orders = super().loss(slots, items) + super().loss(slots, swapped)
        return super().loss(moves, move) + orders.sum(-1) / 2

    def probabilities(self, logits: Array) -> Array:
        return join_parts(*map(super().probabilities, split_parts(logits)))

    def decode(self, probabilities: Mapping[str, float], context: Any) -> tuple[str, ...]:
        move = super().decode(probabilities, context)
        slots = [
            {value: probabilities.get(f"{slot + 1}:{value}", 0.0) for value in SLOT_VALUES}
            for slot in range(SLOTS)
        ]
        items = [max(slot, key=slot.__getitem__) for slot in slots]
        if move == RECIPE_MOVE and not any(item in ITEMS[len(MATERIALS) :] for item in items):
            return move, *_likeliest_recipe(*slots)
        return move, *takewhile(NO_ITEM.__ne__, items)

    def chances_of_parts(self, probabilities: Mapping[str, float], answer: Sequence[str]) -> list[float]:
        """Returns the probability of the move and of each item. Ingredients count in either order."""
        move, *items = answer
        whole = move == RECIPE_MOVE and len(items) == SLOTS
        slots = ((1,), (2, 3), (2, 3)) if whole else ((1,), (2,), (3,))
        return [
            probabilities.get(move, 0.0),
            *(
                sum(probabilities.get(f"{slot}:{item}", 0.0) for slot in some)
                for item, some in zip(items, slots, strict=False)
            ),
        ]

    def ratios(self, case: Case, predicted: Any) -> Ratios:
        move, *items = tuple(case.answer or ())
        whole = move == RECIPE_MOVE and len(items) == SLOTS and set(items) <= set(MATERIALS)
        hit = whole and list(predicted[1:]) in (items, [items[0], items[2], items[1]])
        return {"recipe_accuracy": (hit, whole)}

    def baselines(self, training: Sequence[Case], scored: Sequence[Case]) -> Mapping[str, Guesses | None]:
        if (usual := self.most_frequent(training, scored)) is None:
            return dict.fromkeys(("most_frequent", "chat_rules"))
        return {
            "most_frequent": [(move,) for move in usual],
            "chat_rules": [
                _by_rules(case.context) or (move,) for case, move in zip(scored, usual, strict=True)
            ],
        }


def _likeliest_recipe(*slots: Mapping[str, float]) -> tuple[str, ...]:
    """Picks the likeliest recipe of three different materials."""
    likely = {name for slot in slots for name in sorted(MATERIALS, key=slot.__getitem__)[-_CANDIDATES:]}
    product, lower, upper = slots
    return max(permutations(sorted(likely), 3), key=lambda it: product[it[0]] * lower[it[1]] * upper[it[2]])


def _by_rules(text: str) -> tuple[str, ...] | None:
    roles = find_roles(text)
    if "ingredient" not in roles.values():
        return None
    return RECIPE_MOVE, *sorted(roles, key=lambda name: roles[name] != "product")
