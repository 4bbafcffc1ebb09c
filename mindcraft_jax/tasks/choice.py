"""Tasks with one right answer out of several: cross-entropy, weighted F1, and the simplest baselines."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mindcraft_jax.errors import MindCraftError
from mindcraft_jax.tasks.f1 import Confusion, accuracy, confusion_matrix, weighted_f1
from mindcraft_jax.tasks.task import Answer, Case, Fold, Guesses, Task

if TYPE_CHECKING:
    from jaxtyping import Array

MIN_CELL = 5


class ChoiceTask(Task):
    """A task with one right answer out of several, trained by cross-entropy and scored by weighted F1.

    A subclass needs only the attributes `at` and `answers`, and the method `right_answers`.
    """

    metric = "weighted_f1"

    @property
    def choices(self) -> tuple[str, ...]:
        """What is chosen among and scored: the answers, unless an answer holds more than its choice."""
        return self.answers

    def choice_in(self, answer: Any) -> str:
        return answer

    def checked_answer(self, answer: object) -> Answer | None:
        if answer is not None and answer not in self.answers:
            raise MindCraftError(f"{answer!r} is not an answer of {self.name}: {', '.join(self.answers)}.")
        return super().checked_answer(answer)

    def encode(self, answer: Any) -> Any:
        return self.answers.index(answer)

    def loss(self, logits: Array, targets: Array) -> Array:
        import optax

        return optax.softmax_cross_entropy_with_integer_labels(logits, targets.clip(0))

    def probabilities(self, logits: Array) -> Array:
        import jax

        return jax.nn.softmax(logits)

    def decode(self, probabilities: Mapping[str, float], context: Any) -> Any:
        return max(self.choices, key=lambda answer: probabilities.get(answer, 0.0))

    def tally(self, right: Any, predicted: Any) -> Confusion:
        return confusion_matrix([(self.choice_in(right), self.choice_in(predicted))], self.choices)

    def score(self, total: Confusion) -> float:
        return float(weighted_f1(total))

    def details(self, totals: Confusion) -> dict[str, Any]:
        return {
            "accuracy": float(np.mean(accuracy(totals))),
            "answers": list(self.choices),
            "confusion": totals.sum(0).tolist(),
        }

    def baselines(self, training: Sequence[Case], scored: Sequence[Case]) -> Mapping[str, Guesses | None]:
        return {"most_frequent": self.most_frequent(training, scored)}

    def baseline_scores(self, folds: Sequence[Fold]) -> dict[str, float | None]:
        # A uniform guess puts an equal share of every right answer in each column.
        right = [self.choice_in(case.answer) for _, scored in folds for case in scored]
        count = len(self.choices)
        uniform = np.array([[right.count(choice) / count] * count for choice in self.choices])
        return {"chance": self.score(uniform) if right else None} | super().baseline_scores(folds)

    def most_frequent(
        self, training: Sequence[Case], scored: Sequence[Case], *cells: Callable[[Case], Hashable]
    ) -> list[str] | None:
        """Guesses the commonest answer of a case's first cell with enough training cases, or of all."""
        overall = Counter(self.choice_in(case.answer) for case in training)
        counts: dict[Hashable, Counter] = defaultdict(Counter)
        for case in training:
            for cell in cells:
                counts[cell(case)][self.choice_in(case.answer)] += 1

        def guess(case: Case) -> str:
            filled = (counts[cell(case)] for cell in cells if counts[cell(case)].total() >= MIN_CELL)
            return max(self.choices, key=next(filled, overall).__getitem__)

        return [guess(case) for case in scored] if training else None
